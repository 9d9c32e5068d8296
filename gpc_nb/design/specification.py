"""The mix specification: performance requirements, materials and their defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from gpc_nb.data.chemistry import SILICATE_NA2O, SILICATE_SIO2, SPECIFIC_GRAVITY, estimate_silicate_gravity
from gpc_nb.data.groups import get_specimen_shape
from gpc_nb.data.schema import QUANTITIES, SILICATE_COLUMNS
from gpc_nb.design.footprint import (
    CO2_FACTORS,
    INVENTORY_ITEMS,
    compute_weighted_total,
    find_missing_rates,
    merge_factors,
)
from gpc_nb.design.materials import (
    CEMENT_GRAVITY,
    GRAVITY_BY_CLASS,
    Ingredients,
    compute_proportions,
    is_cement,
    list_masses,
)
from gpc_nb.errors import InputError, UnsupportedDataError
from gpc_nb.strength.applicability import ApplicabilityDomain
from gpc_nb.strength.model import CALIBRATION_FOLD_COUNT, StrengthModel
from gpc_nb.text import check_names

#: What `describe_source` returns for a source that is not in the training data.
UNSEEN_SOURCE = "an unseen fly ash source"
#: The keys of `silicate`, in the order of `SILICATE_COLUMNS`.
SILICATE_KEYS = ["sio2_pct", "na2o_pct"]


def get_nearest_age_mask(tested_mixes: pd.DataFrame, age_days: float) -> pd.Series:
    """Select the rows at the tested age that is nearest to `age_days`.

    :param tested_mixes: A table with an `age_days` column.
    :param age_days: The requested age.
    :returns: A boolean row mask.

    >>> import pandas as pd
    >>> get_nearest_age_mask(pd.DataFrame({"age_days": [7, 28, 28, 90]}), 21).tolist()
    [False, True, True, False]
    """
    ages = tested_mixes.age_days
    return ages == ages.iloc[(ages - age_days).abs().argmin()]


def choose_default_source(tested_mixes: pd.DataFrame, age_days: float) -> str | None:
    """Choose the fly ash source to design for when the user gives none.

    :param tested_mixes: A table with `source` and `age_days` columns.
    :param age_days: The design age.
    :returns: None, for an unseen source, if no source is named or if there are enough sources to calibrate
        the error on an unseen one. Otherwise, the source with the most results at the nearest tested age.

    >>> import pandas as pd
    >>> tested_mixes = pd.DataFrame({"source": ["A", "A", "B"], "age_days": [7, 7, 28]})
    >>> choose_default_source(tested_mixes, age_days=28)
    'B'
    """
    named_rows = tested_mixes[tested_mixes.source != ""]
    if named_rows.empty or named_rows.source.nunique() >= CALIBRATION_FOLD_COUNT:
        return None
    return named_rows.source[get_nearest_age_mask(named_rows, age_days)].mode()[0]


def describe_source(model: StrengthModel, domain: ApplicabilityDomain, source: str | None) -> str:
    """Describe the fly ash source that a model assumes for `source`.

    :param model: A fitted model.
    :param domain: The applicability domain of its training data.
    :param source: A source name, or None.
    :returns: `UNSEEN_SOURCE` if the model treats the source as unseen, or else a noun phrase that names it.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.strength import ApplicabilityDomain
    >>> mixes = load_mixes("demo").head(6)
    >>> model = StrengthModel(intervals=False).fit(mixes, mixes.strength_mpa)
    >>> [describe_source(model, ApplicabilityDomain(mixes), source) for source in ("synthetic A", None)]
    ['synthetic A', 'an unseen fly ash source']
    """
    if model.is_new_source(domain.table.head(1).assign(source=source or "")).all():
        return UNSEEN_SOURCE
    return source or "the fly ash in the data"


def get_source_defaults(source: str | None, domain: ApplicabilityDomain) -> pd.Series:
    """Return the imputer's defaults (such as silicate and rest period) for `source`, or the pooled ones."""
    source_defaults = domain.imputer.source_defaults
    return source_defaults.loc[source if source in source_defaults.index else ""]


def get_default_silicate(source: str | None, domain: ApplicabilityDomain) -> dict[str, float]:
    """Look up the typical silicate solution of a fly ash source.

    :param source: A source name. None, or an unseen source, selects the pooled default.
    :param domain: The applicability domain of the training data.
    :returns: `sio2_pct` and `na2o_pct` by mass, in the form of the `silicate` parameter.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.strength import ApplicabilityDomain
    >>> mixes = load_mixes("demo").head(6).assign(silicate_sio2_pct=29.4, silicate_na2o_pct=14.7)
    >>> get_default_silicate("synthetic A", ApplicabilityDomain(mixes))
    {'sio2_pct': 29.4, 'na2o_pct': 14.7}
    """
    composition = get_source_defaults(source, domain)[SILICATE_COLUMNS].round(1).tolist()
    return dict(zip(SILICATE_KEYS, composition, strict=True))


def convert_silicate_to_columns(silicate: Mapping[str, float] | None) -> dict[str, float]:
    """Return `silicate` keyed by `SILICATE_COLUMNS`. None selects a typical composition."""
    silicate = silicate or {"sio2_pct": 100 * SILICATE_SIO2, "na2o_pct": 100 * SILICATE_NA2O}
    if set(silicate) != set(SILICATE_KEYS):
        raise InputError(f"silicate must have the keys sio2_pct and na2o_pct, not {', '.join(silicate)}.")
    return {
        column: round(silicate[key], 2) for column, key in zip(SILICATE_COLUMNS, SILICATE_KEYS, strict=True)
    }


def fill_silicate_composition(mixes: pd.DataFrame, silicate: Mapping[str, float] | None) -> pd.DataFrame:
    """Fill missing silicate compositions with the user's.

    :param mixes: A mixes table.
    :param silicate: `sio2_pct` and `na2o_pct` by mass. With None, `mixes` is returned unchanged.
    :returns: The mixes table with the silicate columns filled.

    >>> import pandas as pd
    >>> mixes = pd.DataFrame({"silicate_sio2_pct": [27.0, None]})
    >>> fill_silicate_composition(mixes, {"sio2_pct": 29.4, "na2o_pct": 14.7})
       silicate_sio2_pct  silicate_na2o_pct
    0               27.0               14.7
    1               29.4               14.7
    """
    if not silicate:
        return mixes
    composition = convert_silicate_to_columns(silicate)
    for column, value in composition.items():
        low, high = QUANTITIES[column].plausible_range
        if not low <= value <= high:
            raise InputError(f"silicate must give a {column} of {low} to {high}% by mass, not {value:g}.")
    return mixes.assign(**mixes.reindex(columns=SILICATE_COLUMNS).fillna(composition))


@dataclass(frozen=True, kw_only=True)
class MixSpecification:
    """The performance requirements, materials and limits of a mix design.

    :param required_mpa: The required average compressive strength.
    :param probability: The minimum probability that a test result reaches each required strength.
    :param age_days: The age at which `required_mpa` applies.
    :param early_mpa: The required strength at demoulding, if any.
    :param early_days: The age at demoulding.
    :param slump_mm: The `[min, max]` slump, if any.
    :param requirements: `[min, max]` by response. Either may be None.
    :param objective: `"co2"`, `"cost"`, `"max strength"`, or `"max"` or `"min"` and a column.
    :param specimen: A cube or a cylinder.
    :param source: A fly ash source among the tested mixes, or None for an unseen source.
    :param silicate: The silicate solution's `sio2_pct` and `na2o_pct` by mass, or None for a typical one.
    :param max_temp_c: The maximum heat-curing temperature. None is a study's own, or 90 for a compilation.
    :param max_hours: The maximum heat-curing duration, or 0 for ambient curing. None is a study's own, or 24.
    :param coarse_moisture_pct: Free water in the coarse aggregate, in % of its saturated surface-dry mass.
    :param fine_moisture_pct: The same for the fine aggregate. Both are negative for aggregate that absorbs.
    :param bounds: `[min, max]` by input, `slag_pct`, `paste_litres` or `total_water_kg`.
    :param ingredients: The result of `list_ingredients`.
    :param co2_factors: Kilograms of CO₂ per unit, by inventory item. Each overrides one default.
    :param prices: Unit prices, by inventory item. With prices, cost is a second objective.
    :param specific_gravities: Specific gravities, by column. Each overrides one default.

    >>> import pandas as pd
    >>> specification = MixSpecification(required_mpa=40, co2_factors={"fly_ash_kg": 0.01})
    >>> specification.compute_footprint(pd.DataFrame({"fly_ash_kg": [300], "slag_kg": [100]})).round(1)
       co2_kg
    0     8.2
    """

    required_mpa: float
    probability: float = 0.8
    age_days: float = 28
    early_mpa: float | None = None
    early_days: float = 1
    slump_mm: Sequence[float] | None = None
    requirements: Mapping[str, Sequence[float | None]] | None = None
    objective: str = "co2"
    specimen: str | None = None
    source: str | None = None
    silicate: Mapping[str, float] | None = None
    max_temp_c: float | None = None
    max_hours: float | None = None
    coarse_moisture_pct: float = 0
    fine_moisture_pct: float = 0
    bounds: Mapping[str, Sequence[float]] | None = None
    ingredients: Ingredients = field(default_factory=dict)
    co2_factors: Mapping[str, float] | None = None
    prices: Mapping[str, float] | None = None
    specific_gravities: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        check_names(
            [*(self.co2_factors or {}), *(self.prices or {})],
            [*INVENTORY_ITEMS, *self.ingredients],
            "the valid keys of co2_factors and prices",
        )
        check_names(
            self.specific_gravities or {},
            [*SPECIFIC_GRAVITY, *list_masses(self.ingredients)],
            "the valid keys of specific_gravities",
        )
        ranges = {**(self.bounds or {}), **(self.requirements or {}), "slump_mm": self.slump_mm or (0, 0)}
        for name, (low, high) in ranges.items():
            if low is not None and high is not None and low > high:
                raise InputError(f"The bounds of {name} must be [min, max], not [{low}, {high}].")
        if self.early_mpa and self.early_days >= self.age_days:
            raise InputError(
                f"early_days must be less than age_days, which is {self.age_days:g}, not {self.early_days:g}."
            )
        if self.specimen and get_specimen_shape(pd.Series([self.specimen]))[0] not in ("cube", "cylinder"):
            raise InputError(f"specimen must be a cube or a cylinder, not {self.specimen!r}.")

    @property
    def gravities(self) -> dict[str, float]:
        """The default specific gravities, updated for `silicate` and then with `specific_gravities`."""
        silicate_gravity = estimate_silicate_gravity(*convert_silicate_to_columns(self.silicate).values())
        defaults = SPECIFIC_GRAVITY | {"sodium_silicate_kg": silicate_gravity}
        for name in list_masses(self.ingredients):
            defaults[name] = CEMENT_GRAVITY if is_cement(name) else GRAVITY_BY_CLASS[self.ingredients[name]]
        return defaults | dict(self.specific_gravities or {})

    @property
    def factors(self) -> dict[str, float]:
        """The default CO₂ factors, updated with `co2_factors`."""
        factors = merge_factors(CO2_FACTORS, self.co2_factors or {})
        return self._extend_to_cement(factors)

    def _extend_to_cement(self, rates: Mapping[str, float]) -> dict[str, float]:
        """Return `rates`, in which the rate of `cement_kg` also applies to a cement under its own header."""
        cements = [name for name in self.ingredients if is_cement(name) and "cement_kg" in rates]
        return {name: rates["cement_kg"] for name in cements} | dict(rates)

    @property
    def hours_to_first_test(self) -> float:
        """The age at the first test, in hours. It limits the rest period plus the heat-curing duration."""
        return 24 * (self.early_days if self.early_mpa else self.age_days)

    def find_missing_factors(self, mixes: pd.DataFrame) -> list[str]:
        """List the ingredients that have no CO₂ factor.

        :param mixes: The inputs of some mixes.
        :returns: The names of those that any of the mixes uses.
        """
        return find_missing_rates(self._fill_silicate(mixes), self.factors, self.ingredients)

    def find_unpriced_ingredients(self, mixes: pd.DataFrame) -> list[str]:
        """List the ingredients under the user's own headers that `prices` omits.

        :param mixes: The inputs of some mixes.
        :returns: The names of those that any of the mixes uses, or none if there are no prices.
        """
        prices = self._extend_to_cement(self.prices or {})
        missing_items = find_missing_rates(self._fill_silicate(mixes), prices, self.ingredients)
        return [name for name in missing_items if prices and name in self.ingredients]

    def _fill_silicate(self, mixes: pd.DataFrame) -> pd.DataFrame:
        composition = convert_silicate_to_columns(self.silicate)
        return mixes.assign(**mixes.reindex(columns=SILICATE_COLUMNS).fillna(composition))

    def compute_proportions(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Compute the derived proportions with these materials.

        :param mixes: A table of inputs.
        :returns: Each mix's slag content, paste volume, yield, total water and activator ratios.
        """
        return compute_proportions(self._fill_silicate(mixes), self.gravities, self.ingredients)

    def compute_footprint(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Compute the CO₂ emissions and cost per cubic metre.

        :param mixes: The inputs of some mixes.
        :returns: Each mix's `co2_kg`, which is NaN if one of its ingredients has no factor, and its `cost`
            if `prices` is set.
        """
        mixes = self._fill_silicate(mixes)
        footprint = pd.DataFrame({"co2_kg": compute_weighted_total(mixes, self.factors, self.ingredients)})
        if not self.prices:
            return footprint
        prices = self._extend_to_cement(self.prices)
        if missing_items := find_missing_rates(mixes, prices, self.ingredients):
            raise InputError(f"prices lacks {', '.join(missing_items)}. Give 0 for an item that has no cost.")
        return footprint.assign(cost=compute_weighted_total(mixes, prices, self.ingredients))

    def check_domain(self, domain: ApplicabilityDomain) -> None:
        """Raise `InputError` unless the tested mixes cover `source` and, if they state ages, `age_days`.

        :param domain: The applicability domain of the training data.
        """
        tested_mixes = domain.table
        if self.source is not None:
            check_names([self.source], tested_mixes.source.unique().tolist(), "the tested sources")
        min_age_days = tested_mixes.age_days.min()
        max_age_days = tested_mixes.age_days.max()
        if "age_days" in domain.imputer.input_columns and not min_age_days <= self.age_days <= max_age_days:
            raise UnsupportedDataError(
                f"No design is possible for {self.age_days:g} days. "
                f"Set age_days within the tested range, {min_age_days:g} to {max_age_days:g}."
            )
