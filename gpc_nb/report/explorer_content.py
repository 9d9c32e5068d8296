"""The data that the explorer's script evaluates: inputs, distilled models, range checks and linear totals."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.cache import load_or_compute, make_table_key
from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_exposure_columns, get_non_prior_mask, get_specimen_shape
from gpc_nb.data.labels import format_heading, get_axis_label, get_unit_suffix
from gpc_nb.data.schema import BINDER_COLUMNS, OXIDE_COLUMNS, SILICATE_COLUMNS
from gpc_nb.design.materials import has_known_volumes
from gpc_nb.design.specification import MixSpecification, describe_source
from gpc_nb.errors import InputError
from gpc_nb.strength.applicability import UNTESTED_COMBINATION, ApplicabilityDomain
from gpc_nb.strength.distillation import (
    distil_model,
    fit_network,
    get_sampling_limits,
    get_test_mask,
    sample_mixes,
)
from gpc_nb.strength.model import StrengthModel
from gpc_nb.strength.queries import compute_median_mix
from gpc_nb.strength.ranges import TOTAL_ACTIVATOR, InputRanges

#: With more sources than this, the explorer is for one source, because each needs its share of the sample.
MAX_SOURCE_COUNT = 4
#: The number of tested mixes, and of sampled ones, among which the initial mix is chosen.
MAX_INITIAL_CANDIDATE_COUNT = 500
#: For each input that is no amount, the amount whose contribution to a total it changes.
SCALED_AMOUNTS = {
    "naoh_molarity": "naoh_solution_kg",
    "curing_temp_c": "curing_time_h",
    **dict.fromkeys(SILICATE_COLUMNS, "sodium_silicate_kg"),
}
#: An input counts in a range check only where the other input is positive, as in `InputRanges`.
GATES = {"curing_temp_c": "curing_time_h"}
ACTIVATOR_GATES = {"naoh_solution_kg": "naoh_molarity"}


def _make_range_checks(model: StrengthModel, names: list[str]) -> list[dict[str, Any]]:
    """Return the tested and the far limits of each of the inputs `names`, and of their totals."""
    ranges = model.ranges_
    terms = {name: [(name, GATES.get(name))] for name in names if name in ranges.columns}
    gates = ACTIVATOR_GATES if "naoh_molarity" in ranges.columns else {}
    terms[TOTAL_ACTIVATOR] = [(name, gates.get(name)) for name in ranges.activator_columns]
    limits = pd.concat([*ranges.get_limits(), *get_sampling_limits(ranges)], axis=1)
    limits.loc["age_days", 3] = np.finfo(float).max  # the strength is constant after the last tested age
    checks = [
        {"reason": ranges.describe_range(name), "terms": terms[name], "limits": limits.loc[name].tolist()}
        for name in terms
    ]
    if model.imputer_.has_binder:
        binder_terms = [(name, None) for name in [*BINDER_COLUMNS, *model.imputer_.summed_precursors]]
        checks.append({"reason": "there is no binder", "terms": binder_terms, "limits": [1e-9, 1e9] * 2})
    return checks


def _make_response(
    model: StrengthModel, samples: pd.DataFrame, context: Mapping[str, Any], level: float, seed: int
) -> dict[str, Any]:
    """Return one response's distilled model, its constraints, and a sentence on its error."""
    # In a build, chapters 10 and 11 share the network of an identical model.
    probe = model.forecast(
        samples.head(50).assign(**context, age_days=model.ages_[-1]), level, extrapolate=True
    )
    key = "distilled model", make_table_key(samples), make_table_key(probe), seed
    (distilled,) = load_or_compute([key], lambda _: [distil_model(model, samples, context, level, seed)])
    errors = distilled.pop("errors")
    label = get_axis_label(model.target)
    unit = get_unit_suffix(model.target)
    exposures = get_exposure_columns(model.imputer_.provenance.attach_to_table(samples))
    return distilled | {
        "label": label,
        "checks": _make_range_checks(model, [*samples, "age_days"]),
        "gates": [
            (name, gate, model.ranges_.low[name])
            for name, gate in GATES.items()
            if name in samples and name in model.ranges_.columns
        ],
        "isNonNegative": model.min_prediction_ == 0,
        "specimenFactors": {"cylinder": model.cylinder_factor_},
        "risesWithAge": model.rises_with_age_,
        "unexposed": {name: model.imputer_.generic_defaults[name] for name in exposures},
        "accuracy": f"{label}: the page differs from the full model by {errors['prediction']:.2g}{unit} RMS, "
        f"and its interval's half-width by {errors['half_width']:.2g}, on {errors['count']} random mixes "
        "within the tested ranges that it was not fitted to."
        + (f" Beyond those ranges it differs by {errors['outside']:.2g}." if errors["outside"] > 0 else ""),
    }


def _compute_totals(mixes: pd.DataFrame, specification: MixSpecification) -> pd.DataFrame:
    """Return the CO₂, cost, yield, paste and water of `mixes`, as far as their ingredients are known."""
    try:
        totals = specification.compute_footprint(mixes)
    except InputError:  # an ingredient has no price
        totals = replace(specification, prices=None).compute_footprint(mixes)
    if has_known_volumes(mixes.columns, specification.ingredients):
        proportions = specification.compute_proportions(mixes)
        has_water = "activator" not in specification.ingredients.values() and "naoh_molarity" in mixes
        totals = totals.join(proportions[["yield_litres", "paste_litres", *["total_water_kg"] * has_water]])
    return totals


def _linearize_totals(
    initial_mix: pd.Series, limits: tuple[pd.Series, pd.Series], specification: MixSpecification
) -> list[dict[str, Any]]:
    """Express each known total as a sum of amounts times factors, by evaluating it around `initial_mix`.

    The factor of an amount in `SCALED_AMOUNTS` changes with its other input, by a table.
    """
    base = initial_mix.astype(float)
    amounts = [name for name in base.index if name not in SCALED_AMOUNTS]

    def compute_changes(mixes: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return the change in each mix's totals for one more unit of its entry in `names`."""
        increased_mixes = mixes + (np.array(names)[:, None] == mixes.columns.to_numpy())
        return _compute_totals(increased_mixes, specification) - _compute_totals(mixes, specification)

    base_mixes = pd.DataFrame([base] * len(amounts), amounts)
    slopes = compute_changes(base_mixes, amounts).T
    constants = _compute_totals(base_mixes, specification).iloc[0] - slopes @ base[amounts]
    tables = []
    for name, amount in SCALED_AMOUNTS.items():
        if {name, amount} <= set(base.index):
            grid = np.linspace(limits[0][name], limits[1][name], 101)
            changes = compute_changes(pd.DataFrame(base.to_dict() | {name: grid}), [amount]) - slopes[amount]
            tables.append((amount, name, grid, changes))
    return [
        {
            "label": format_heading(total),
            "constant": constant,
            "factors": slopes.loc[total].to_dict(),
            "tables": [
                [amount, name, grid, changes[total].to_numpy()] for amount, name, grid, changes in tables
            ],
        }
        for total, constant in constants.dropna().items()
        if all(changes[total].notna().all() for *_, changes in tables)
    ]


def _distil_domain(
    mixes: pd.DataFrame, is_untested: np.ndarray, seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the page's check for an untested combination, and a mask of the mixes that it may warn of."""
    ((network, scores),) = load_or_compute(
        [("domain network", make_table_key(mixes), is_untested, seed)],
        lambda _: [fit_network(mixes, 2.0 * is_untested[:, None] - 1, seed)],
    )
    agreement = ((scores[:, 0] > 0) == is_untested)[get_test_mask(len(mixes))].mean()
    content = {
        "network": network,
        "reason": UNTESTED_COMBINATION,
        "accuracy": "The warning of an untested combination agrees with the full model's "
        f"for {agreement:.0%} of such mixes.",
    }
    return content, is_untested | (scores[:, 0] > -0.2)


def _round_samples(samples: pd.DataFrame, ranges: InputRanges) -> pd.DataFrame:
    """Round the first samples, and drop any that thereby lose an ingredient, such as their only binder."""
    samples = samples.head(MAX_INITIAL_CANDIDATE_COUNT)
    magnitudes = np.floor(np.log10((ranges.high - ranges.low).replace(0, 1e-3)))
    rounded = samples.round((1 - magnitudes).astype(int).to_dict())
    return rounded[rounded.eq(0).eq(samples.eq(0)).all(axis=1)]


def _choose_initial_mix(
    candidates: pd.DataFrame, has_warning: np.ndarray, tested_count: int, typical_mix: pd.DataFrame
) -> pd.Series:
    """Return the candidate nearest to `typical_mix`: without a warning, and a tested one, if there is any."""
    numbers = candidates.select_dtypes("number")
    distances = (((numbers - typical_mix[numbers.columns].iloc[0]) / numbers.std()) ** 2).sum(axis=1)
    is_sampled = np.arange(len(candidates)) >= tested_count
    mix = candidates.iloc[np.lexsort([distances, is_sampled, has_warning])[0]]
    return mix.map(lambda value: value if isinstance(value, str) else float(f"{value:.5g}"))


def make_explorer(
    models: Iterable[StrengthModel],
    mixes: pd.DataFrame,
    specification: MixSpecification,
    level: float,
    seed: int,
) -> dict[str, Any]:
    """Distil fitted models for the explorer. The result holds no measured value.

    :param models: One fitted model for each response. The first determines the inputs.
    :param mixes: The training rows of the first model.
    :param specification: Supplies the source, the initial age and specimen, and the factors and prices.
    :param level: The nominal coverage of the prediction intervals.
    :param seed: The seed of the sampled mixes and of the networks.
    :returns: The argument of ``Chapter.show_explorer``.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes(pd.DataFrame({"Fibre (%)": range(6), "CS (MPa)": [30, 33, 35, 38, 39, 43]}))
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> explorer = make_explorer([model], mixes, MixSpecification(required_mpa=0), level=0.9, seed=0)
    >>> [(item["label"], item["min"], item["max"]) for item in explorer["inputs"]]
    [('Fibre (%)', 0.0, 5.0)]
    """
    model, *other_models = models
    imputer = model.imputer_
    ranges = model.ranges_
    domain = ApplicabilityDomain(mixes)
    provenance = Provenance.from_table(mixes)
    tested = domain.table[get_non_prior_mask(mixes)]
    inputs = [
        name for name in imputer.input_columns if name not in (*OXIDE_COLUMNS, "age_days", *imputer.levels)
    ]
    names = [name for name in inputs if domain.table[name].any()]
    levels = dict(imputer.levels)
    context = dict.fromkeys(sorted({*inputs} - {*names}), 0.0) | {
        "specimen": "cube",
        "source": specification.source,
    }
    sources = sorted(set(tested.source) - {""})
    if provenance.publishable and 1 < len(sources) <= MAX_SOURCE_COUNT and not imputer.uses_oxide_source_ids:
        levels["source"] = [*sources, ""]
        del context["source"]

    samples = sample_mixes(tested[names].drop_duplicates(), levels, ranges, seed)
    responses = [_make_response(item, samples, context, level, seed) for item in [model, *other_models]]

    # The initial mix is a tested one, unless the rows may not be published.
    tested_mixes = tested[samples.columns].drop_duplicates()
    tested_mixes = tested_mixes.head(MAX_INITIAL_CANDIDATE_COUNT * provenance.publishable)
    candidates = pd.concat([tested_mixes, _round_samples(samples, ranges)], ignore_index=True)
    labelled = pd.concat([candidates, samples], ignore_index=True)
    age_days = float(np.clip(specification.age_days, model.ages_[0], model.ages_[-1]))
    queries = labelled.assign(**context, age_days=age_days)
    domain_content, is_doubtful = _distil_domain(labelled, domain.is_untested_combination(queries), seed)
    has_warning = is_doubtful[: len(candidates)]
    for item in [model, *other_models]:
        reason_masks = item.ranges_.find_outside(item.imputer_.transform(queries.head(len(candidates))))
        has_warning = has_warning | np.any(list(reason_masks.values()), axis=0)
    typical_mix = imputer.transform(
        pd.DataFrame([compute_median_mix(mixes[get_non_prior_mask(mixes)], specification.source)])
    )
    initial_mix = _choose_initial_mix(candidates, has_warning, len(tested_mixes), typical_mix).to_dict()
    initial_mix |= {"age_days": age_days, "source": specification.source or ""}

    if model.cylinder_factor_ < 1:
        shape = get_specimen_shape(pd.Series([specification.specimen or imputer.default_specimen]))[0]
        initial_mix["specimen"] = "cylinder" if shape == "cylinder" else "cube"
        levels["specimen"] = sorted(
            {initial_mix["specimen"], *get_specimen_shape(tested.specimen)} & {"cube", "cylinder"}
        )
    controls: list[dict[str, Any]] = [
        {"name": name, "min": float(ranges.low[name]), "max": float(ranges.high[name])}
        for name in [*names, *["age_days"] * ("age_days" in imputer.input_columns)]
    ]
    controls += [{"name": name, "levels": options} for name, options in levels.items()]
    source_phrase = (
        "" if "source" in levels else f"for {describe_source(model, domain, specification.source)}, "
    )
    return {
        "basis": f"Predictions {source_phrase}by a model of {provenance.description}, with {level:.0%} "
        f"prediction intervals. {provenance.caveat if provenance.synthetic else ''}".strip(),
        "inputs": [
            control | {"label": get_axis_label(control["name"]), "initial": initial_mix[control["name"]]}
            for control in controls
        ],
        "responses": responses,
        "totals": _linearize_totals(pd.Series(initial_mix)[names], get_sampling_limits(ranges), specification)
        if imputer.has_binder
        else [],
        "domain": domain_content,
    }
