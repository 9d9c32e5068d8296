"""Group rows by mix, by fly ash source and by binder type.

The rows of one mix or source must not be divided by a grouped split. For fly ash and slag blends, the papers'
inputs are expressed in terms of the total binder.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    EXPOSURE,
    OXIDE_COLUMNS,
    PROPORTION_COLUMNS,
    QUANTITIES,
    get_columns_with_role,
)
from gpc_nb.text import normalize_text

# Rest period and storage conditions are often given at one age of a mix and blank at another, so they must
# not distinguish mixes.
_NON_MIX_COLUMNS = {"specimen", *get_columns_with_role("storage", "test", "oxide", "measured", "result")}
#: Oxide analyses within this many percentage points of one mixing line are blends of the same materials.
MIXING_LINE_TOLERANCE_PCT = 0.5
#: For each of the papers' inputs that refers to fly ash, the equivalent that refers to the total binder.
BLEND_INPUT_COLUMNS = {
    "fly_ash_kg": "binder_kg",
    "fly_ash_to_aggregate": "binder_to_aggregate",
    "activator_to_fly_ash": "activator_to_binder",
}
#: With this many fly-ash-only mixes, a table is not a blend study, regardless of its number of blends.
MIN_FLY_ASH_MIX_COUNT = 30
#: Word stems in English and other European languages: cubo, Würfel, cilindro, Zylinder, silindir.
CUBE_PATTERN = "[ck]ub|würfel"
CYLINDER_PATTERN = r"[cz]yl|\b[cs]ilind"
#: The levels of a categorical exposure that mean no exposure.
UNEXPOSED_PATTERN = r"(?i)\b(no|none|control|ref\w*|unexposed|ambient|air|normal|room)\b|^(tap |fresh )?water"


def get_generic_inputs(mixes: pd.DataFrame) -> list[str]:
    """Return the input columns that are not in the schema, and keep the headers of the user's file."""
    roles = Provenance.from_table(mixes).roles
    return [name for name, role in roles.items() if role == "input" and name in mixes]


def get_exposure_columns(mixes: pd.DataFrame) -> list[str]:
    """Return the inputs that describe an exposure, such as days in acid."""
    return [
        name
        for name, kind in Provenance.from_table(mixes).kinds.items()
        if kind == EXPOSURE and name in mixes
    ]


def get_exposed_mask(values: pd.Series) -> pd.Series:
    """Return a mask of the rows with more exposure than the least in `values`, an exposure column."""
    if pd.api.types.is_numeric_dtype(values):
        return values > values.min()
    is_exposed = values.notna() & (values.str.count(UNEXPOSED_PATTERN) == 0)
    return is_exposed & ~is_exposed.all()


def describe_specimen(text: str) -> str:
    """Return `text`, with the shape added if only its size implies one, as `100 x 200 mm` does."""
    normalized = normalize_text(text)
    sizes = [float(size) for size in re.findall(r"\d+(?:\.\d+)?", normalized)]
    if not re.fullmatch(
        r"\D{0,5}[\d.]+( ?(mm|cm|in|\")? ?[x×*/] ?[\d.]+){1,2} ?(mm3?|cm|in\w*|\")?", normalized
    ):
        return text
    if len(set(sizes[:3])) == 1:
        return f"cube {text}"
    return f"cylinder {text}" if len(sizes) == 2 and 1.9 <= max(sizes) / max(min(sizes), 1) <= 2.1 else text


def get_specimen_shape(specimen: pd.Series) -> pd.Series:
    """Map specimen descriptions to "cube" or "cylinder". Other text is only normalised and case-folded."""

    def get_shape(description: str) -> str:
        text = normalize_text(describe_specimen(description))
        if re.search(CYLINDER_PATTERN, text):
            return "cylinder"
        return "cube" if re.search(CUBE_PATTERN, text) else text

    texts = specimen.astype("str")
    return texts.map({text: get_shape(text) for text in texts.dropna().unique()}).astype("str")


def get_mix_ids(mixes: pd.DataFrame, inputs: Sequence[str] = ()) -> pd.Series:
    """Assign an ID to each mix: one combination of the source and the inputs, apart from age and exposure.

    :param mixes: The mixes table.
    :param inputs: If given, only these columns and the source distinguish mixes.
    :returns: One integer ID for each row. The ages and replicates of a mix have the same ID.

    >>> import pandas as pd
    >>> from gpc_nb.data import get_mix_ids
    >>> mixes = pd.DataFrame({"fly_ash_kg": [400, 400, 450], "age_days": [7, 28, 7]})
    >>> get_mix_ids(mixes).tolist()
    [0, 0, 1]
    """
    names = dict.fromkeys(["source", *inputs] if inputs else [*QUANTITIES, *get_generic_inputs(mixes)])
    test_conditions = {*_NON_MIX_COLUMNS, *get_exposure_columns(mixes)}
    keys = [name for name in names if name in mixes and name not in test_conditions]
    if not keys:
        return pd.Series(range(len(mixes)), mixes.index, name="mix")
    return mixes[keys].round(6).groupby(keys, dropna=False, sort=False).ngroup().rename("mix")


def get_non_prior_mask(mixes: pd.DataFrame) -> np.ndarray:
    """Mark the rows that are not auxiliary training data.

    :param mixes: A mixes table, with an ``is_prior`` column if it has auxiliary training data.
    :returns: A boolean row mask.

    >>> import pandas as pd
    >>> get_non_prior_mask(pd.DataFrame({"is_prior": [False, False, True]})).tolist()
    [True, True, False]
    """
    return ~mixes.is_prior.to_numpy() if "is_prior" in mixes else np.full(len(mixes), True)


def get_trial_mask(mixes: pd.DataFrame) -> np.ndarray:
    """Mark the rows that were loaded from ``trial_mixes``.

    :param mixes: The mixes table of `select_training_mixes`.
    :returns: A boolean row mask.

    >>> import pandas as pd
    >>> get_trial_mask(pd.DataFrame(index=[2, 3, "trial 2"])).tolist()
    [False, False, True]
    """
    return mixes.index.astype(str).str.startswith("trial ")


def get_fly_ash_only_mask(mixes: pd.DataFrame) -> pd.Series:
    """Return a boolean mask of the rows that have no binder other than fly ash."""
    other_binders = mixes.reindex(columns=["slag_kg", "other_binder_kg", "slag_pct", "other_binder_pct"])
    return ~other_binders.gt(0).any(axis=1)


def compute_slag_fraction(mixes: pd.DataFrame) -> pd.Series:
    """Return the mass fraction of slag in the binder, from 0 to 1."""
    binders = mixes.reindex(columns=BINDER_COLUMNS).fillna(0)
    return (binders.slag_kg / binders.sum(axis=1)).fillna(0)


def format_oxide_analyses(mixes: pd.DataFrame) -> pd.Series:
    """Return a label made of each row's oxide contents, or NaN for a row that has none."""
    oxides = mixes.reindex(columns=OXIDE_COLUMNS).astype(float)
    formatted_values = oxides.map("{:g}".format).replace("nan", "–")
    labels = "oxides " + formatted_values.iloc[:, 0].str.cat(formatted_values.iloc[:, 1:], sep=" / ")
    return labels.where(oxides.notna().any(axis=1))


def has_oxide_source_ids(mixes: pd.DataFrame) -> bool:
    """Return whether `mixes` has no `source` values, but has the oxide analyses of several fly ashes."""
    if "source" in mixes and mixes.source.notna().any():
        return False
    oxides = mixes.reindex(columns=OXIDE_COLUMNS).astype(float)
    slag_fraction = compute_slag_fraction(mixes).to_numpy()
    for _, values in oxides.loc[:, oxides.notna().any()].items():
        present_mask = values.notna().to_numpy()
        design_matrix = np.column_stack([np.ones(present_mask.sum()), slag_fraction[present_mask]])
        fitted_values = design_matrix @ np.linalg.lstsq(design_matrix, values[present_mask])[0]
        if np.abs(values[present_mask] - fitted_values).max() > MIXING_LINE_TOLERANCE_PCT:
            return True
    return False


def get_source_ids(mixes: pd.DataFrame) -> pd.Series:
    """Return each row's source, or "". Without `source` values, distinct oxide analyses are the sources."""
    source_ids = (
        format_oxide_analyses(mixes)
        if has_oxide_source_ids(mixes)
        else mixes.reindex(columns=["source"]).source
    )
    return source_ids.astype("str").fillna("").rename("source")


def sample_group_mask(group_ids: pd.Series, max_row_count: int, seed: int) -> np.ndarray:
    """Return a boolean row mask that selects complete groups in random order.

    Selection stops at the first group that brings the total to `max_row_count` or more.
    """
    group_sizes = group_ids.value_counts(sort=False).sample(frac=1, random_state=seed)
    return group_ids.isin(group_sizes.index[group_sizes.cumsum() - group_sizes < max_row_count]).to_numpy()


def is_blend_study(mixes: pd.DataFrame) -> bool:
    """Return whether `mixes` has binder masses, and too few fly-ash-only mixes to analyse separately."""
    if mixes.columns.intersection(["slag_kg", "other_binder_kg"]).empty:
        return False
    mix_ids = get_mix_ids(mixes)
    fly_ash_mask = get_fly_ash_only_mask(mixes)
    return mix_ids[fly_ash_mask].nunique() < min(MIN_FLY_ASH_MIX_COUNT, mix_ids[~fly_ash_mask].nunique())


def add_binder_ratios(mixes: pd.DataFrame) -> pd.DataFrame:
    """Add the binder's mass, percentages and ratios. A fly-ash-only row reuses its fly ash ratios."""
    masses = mixes.reindex(columns=[*PROPORTION_COLUMNS, "other_binder_kg"])
    fly_ash_mask = get_fly_ash_only_mask(mixes)
    fly_ash_inputs = mixes.reindex(columns=list(BLEND_INPUT_COLUMNS))
    binder_kg = masses[BINDER_COLUMNS].sum(axis=1).where(lambda mass: mass > 0)
    aggregate_kg = (masses.coarse_aggregate_kg + masses.fine_aggregate_kg).where(lambda mass: mass > 0)
    activator_kg = masses.sodium_silicate_kg + masses.naoh_solution_kg
    return mixes.assign(
        binder_kg=binder_kg,
        slag_pct=(100 * masses.slag_kg / binder_kg).fillna(0).round(6),
        other_binder_pct=(100 * masses.other_binder_kg / binder_kg).fillna(0).round(6),
        binder_to_aggregate=fly_ash_inputs.fly_ash_to_aggregate.where(fly_ash_mask).fillna(
            binder_kg / aggregate_kg
        ),
        activator_to_binder=fly_ash_inputs.activator_to_fly_ash.where(fly_ash_mask).fillna(
            activator_kg / binder_kg
        ),
    )


def get_blend_inputs(inputs: Sequence[str], blends: pd.DataFrame) -> list[str]:
    """Return `inputs` mapped by `BLEND_INPUT_COLUMNS`, and each binder percentage that varies in `blends`.

    `blends` is a result of `add_binder_ratios`.
    """
    pct_columns = [column for column in ("slag_pct", "other_binder_pct") if blends[column].nunique() > 1]
    return [*(BLEND_INPUT_COLUMNS.get(name, name) for name in inputs), *pct_columns]
