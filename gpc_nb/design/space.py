"""The design space: the inputs that a design may vary, and the relations and bounds that it keeps."""

from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import AIR_FRACTION, AMBIENT_TEMP_C
from gpc_nb.data.collinearity import find_linear_relations, get_varying_mask
from gpc_nb.data.groups import get_exposure_columns, get_mix_ids, get_non_prior_mask, get_trial_mask
from gpc_nb.data.inputs import list_inputs
from gpc_nb.data.schema import BINDER_COLUMNS, CURING_COLUMNS, MASS_COLUMNS, PROPORTION_COLUMNS
from gpc_nb.design.constraints import ACTIVATOR_RATIOS, DesignConstraints
from gpc_nb.design.footprint import MAX_AMBIENT_TEMP_C
from gpc_nb.design.materials import has_known_volumes, list_aggregates, list_masses
from gpc_nb.design.specification import MixSpecification, convert_silicate_to_columns, get_source_defaults
from gpc_nb.errors import UnsupportedDataError
from gpc_nb.strength.applicability import ApplicabilityDomain
from gpc_nb.strength.imputation import SOURCE_LEVEL_COLUMNS
from gpc_nb.strength.ranges import RELATIVE_TOLERANCE
from gpc_nb.strength.training_data import (
    MAX_STUDY_MIX_COUNT,
    MIN_MIX_COUNT,
    get_user_study_mask,
    has_mix_proportions,
)

#: Relative tolerance on the masses of a mix that is scaled to a yield, which the tested mixes only approach.
YIELD_TOLERANCE = 0.06
#: With more factors, the tested mixes do not span their ranges, and a design must be near one of them.
MAX_SPANNED_FACTOR_COUNT = 5
#: Nor do they if the factors are correlated, so that their correlation matrix has a lower eigenvalue.
MIN_SPANNED_EIGENVALUE = 0.15
#: An optimiser exploits model error, so near means within this fraction of the domain's distance threshold.
DISTANCE_THRESHOLD_FRACTION = 0.9
#: The inputs that a laboratory sets in whole units.
INTEGER_COLUMNS = ["naoh_molarity", *CURING_COLUMNS]
#: A study's factor has at least this many steps in its range. A finer step is within the weighing error.
MIN_STEP_COUNT = 25
#: Repairing one bound of a compilation can violate another, so the repair is iterated.
REPAIR_ITERATION_COUNT = 3
#: The repair scales the first group with the paste volume, and the second with the total water.
PASTE_SCALED_COLUMNS = ["fly_ash_kg", "slag_kg", "superplasticiser_kg"]
WATER_SCALED_COLUMNS = ["sodium_silicate_kg", "naoh_solution_kg", "extra_water_kg"]


def _choose_step(name: str, value_range: float, is_integer: bool) -> float:
    """Return the round number to whose multiples a study's factor is set."""
    if name in INTEGER_COLUMNS and is_integer:
        return 1
    max_step = (value_range or 1) / MIN_STEP_COUNT
    power = 10 ** np.floor(np.log10(max_step))
    return max(multiple * power for multiple in (1, 2, 5) if multiple * power <= max_step * (1 + 1e-9))


class DesignSpace:
    """The mixes among which a design searches.

    For a *study*, an input that was constant stays so, and one that varied keeps its tested range or levels.
    Every sum and ratio that holds in all mixes still holds, and so does the yield. A table of complete mix
    proportions is instead a *compilation* if it has over 100 mixes, or too few to model without a prior. Its
    mixes are scaled to one cubic metre, and have default bounds on paste, water, slag and activator.

    :param tested_mixes: The training rows.
    :param specification: The mix specification, whose ``bounds`` replace the derived ones.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.design import DesignSpace, MixSpecification
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(60)
    >>> space = DesignSpace(mixes, MixSpecification(required_mpa=30))
    >>> space.is_study, list(space.relations.index)
    (True, ['fly_ash_kg'])
    """

    def __init__(self, tested_mixes: pd.DataFrame, specification: MixSpecification) -> None:
        self.specification = specification
        self.domain = ApplicabilityDomain(tested_mixes)
        specification.check_domain(self.domain)
        imputer = self.domain.imputer
        user_mask = get_non_prior_mask(tested_mixes)
        user_mix_count = get_mix_ids(tested_mixes[user_mask & ~get_trial_mask(tested_mixes)]).nunique()
        self.has_solutions = has_mix_proportions(tested_mixes[user_mask])
        self.is_study = MIN_MIX_COUNT <= user_mix_count <= MAX_STUDY_MIX_COUNT or not self.has_solutions
        row_mask = user_mask if self.is_study else np.full(len(tested_mixes), True)

        inputs = list_inputs(tested_mixes[row_mask])
        context_columns = ["age_days", *get_exposure_columns(tested_mixes)]
        context_columns += [] if self.is_study else SOURCE_LEVEL_COLUMNS
        standard_columns = PROPORTION_COLUMNS if self.has_solutions else []
        #: The inputs of a designed mix, whether they vary or not.
        self.variables = [
            name for name in dict.fromkeys([*standard_columns, *inputs]) if name not in context_columns
        ]
        self.has_masses = imputer.has_binder
        self.has_volumes = self.has_masses and has_known_volumes(self.variables, specification.ingredients)
        rows = self.domain.table.reset_index(drop=True)
        self.tested_mixes = rows[row_mask].drop_duplicates(["source", *self.variables])
        self._find_factors()

        mixes = self.add_context(self._scale_to_yield(self.tested_mixes[self.variables]))
        if self.is_study:
            constraints = DesignConstraints.from_study(mixes, self.numeric_variables)
        else:
            user_rows = rows[get_user_study_mask(tested_mixes, specification.source)]
            user_mixes = mixes[mixes.index.isin(user_rows.index)]
            constraints = DesignConstraints.from_compilation(mixes, user_mixes, self.numeric_variables)
        self.constraints = constraints.apply_specification(specification, self.is_study)
        values = self.tested_mixes[self.factors]
        ranges = (
            (self.constraints.high - self.constraints.low).iloc[0]
            if self.is_study
            else values.max() - values.min()
        )
        is_integer = (values == values.round()).all() | (not self.is_study)
        self.steps = pd.Series(
            {name: _choose_step(name, ranges[name], is_integer[name]) for name in self.factors}
        )
        self.steps[self.steps.index.astype(str).str.endswith("_kg") & (not self.is_study)] = 0.1

    def _find_factors(self) -> None:
        """Divide the variables into categories, numeric factors, and those that are constant or dependent."""
        mixes = self.tested_mixes[self.variables]
        bounded_names = [name for name in self.specification.bounds or {} if name in mixes]
        #: The tested levels of each categorical input, and of each numeric input that is either 0 or 1.
        self.levels = {
            name: values.unique()
            for name, values in mixes.drop(columns=bounded_names).items()
            if name in self.domain.imputer.generic_defaults
            and (not pd.api.types.is_numeric_dtype(values) or set(values) == {0, 1})
        }
        numbers = mixes.drop(columns=list(self.levels)).select_dtypes("number")
        self.numeric_variables = list(numbers)
        # Of the inputs in a relation, the last one depends on the others.
        late_names = [*SOURCE_LEVEL_COLUMNS, "fly_ash_kg", *list_aggregates({})]
        names = sorted(
            numbers, key=lambda name: (name not in bounded_names, name in late_names, name in late_names[-2:])
        )
        self.relations = find_linear_relations(numbers[names])
        self.relations = self.relations if self.is_study else self.relations.head(0)
        is_varying = get_varying_mask(numbers) | numbers.columns.isin(bounded_names)
        #: The numeric inputs that the search sets.
        self.factors = [name for name in numbers.columns[is_varying] if name not in self.relations.index]
        if not self.factors and all(len(levels) == 1 for levels in self.levels.values()):
            raise UnsupportedDataError("No input varies, other than the age and the exposure.")

        tested_factors = numbers[self.factors].loc[:, get_varying_mask(numbers[self.factors])]
        min_eigenvalue = np.linalg.eigvalsh(tested_factors.corr().to_numpy(float)).min(initial=1)
        #: Whether the tested mixes cover the whole of their ranges, as those of a designed experiment do.
        self.is_spanned = (
            self.is_study
            and len(self.factors) <= MAX_SPANNED_FACTOR_COUNT
            and min_eigenvalue >= MIN_SPANNED_EIGENVALUE
        )

        # Unless a relation already trades aggregate for other materials, the aggregate makes up the yield.
        aggregates = [name for name in list_aggregates(self.specification.ingredients) if name in mixes]
        aggregate_relations = self.relations[self.relations.index.isin(aggregates)]
        is_filled = self.has_volumes and not (aggregate_relations < 0).any(axis=None)
        #: The aggregates that are scaled to keep the yield.
        self.filling_aggregates = [name for name in aggregates if is_filled and is_varying[name]]
        self.yield_litres = 1000.0
        if self.is_study and self.has_volumes:
            self.yield_litres = self.specification.compute_proportions(mixes).yield_litres.median()

    def _scale_to_yield(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Scale all masses of a compilation's mixes to one cubic metre."""
        if self.is_study:
            return mixes
        mass_columns = [name for name in mixes if name.endswith("_kg")]
        mass_columns += list_masses(self.specification.ingredients)
        scale = self.yield_litres / self.specification.compute_proportions(mixes).yield_litres
        return mixes.assign(**mixes[mass_columns].mul(scale, axis=0))

    def _repair_mixes(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Move a compilation's mixes towards their bounds on binder composition, paste and water."""
        low = self.constraints.low.iloc[0]
        high = self.constraints.high.iloc[0]
        binder_kg = mixes.fly_ash_kg + mixes.slag_kg
        slag_kg = mixes.slag_kg.clip(binder_kg - high.fly_ash_kg, binder_kg - low.fly_ash_kg)
        slag_kg = slag_kg.clip(binder_kg * low.slag_pct / 100, binder_kg * min(high.slag_pct, 100) / 100)
        slag_kg = slag_kg.clip(low.slag_kg, high.slag_kg)
        mixes = self._scale_to_yield(mixes.assign(slag_kg=slag_kg, fly_ash_kg=binder_kg - slag_kg))

        proportions = self.specification.compute_proportions(mixes)
        lows, highs = self.constraints.get_bounds(proportions)
        paste_scale = (
            proportions.paste_litres.clip(lows.paste_litres, highs.paste_litres) / proportions.paste_litres
        )
        water_kg = (paste_scale * proportions.total_water_kg).clip(lows.total_water_kg, highs.total_water_kg)
        mixes[PASTE_SCALED_COLUMNS] = mixes[PASTE_SCALED_COLUMNS].mul(paste_scale, axis=0)
        mixes[WATER_SCALED_COLUMNS] = mixes[WATER_SCALED_COLUMNS].mul(
            water_kg / proportions.total_water_kg, axis=0
        )
        return self._fill_with_aggregate(self._clip_inputs(mixes))

    def _clip_inputs(self, mixes: pd.DataFrame) -> pd.DataFrame:
        low, high = (bounds.iloc[0] for bounds in (self.constraints.low, self.constraints.high))
        names = [name for name in self.numeric_variables if name not in self.relations.index]
        clipped = pd.DataFrame(mixes[names].to_numpy().clip(low[names], high[names]), mixes.index, names)
        return pd.concat([mixes.drop(columns=names), clipped], axis=1)[mixes.columns]

    def _fill_with_aggregate(self, mixes: pd.DataFrame) -> pd.DataFrame:
        names = self.filling_aggregates
        if not names:
            return mixes
        missing_litres = (1 - AIR_FRACTION) * (
            self.yield_litres - self.specification.compute_proportions(mixes).yield_litres
        )
        aggregate_litres = (mixes[names] / pd.Series(self.specification.gravities)[names]).sum(axis=1)
        return mixes.assign(**mixes[names].mul(1 + missing_litres / aggregate_litres, axis=0))

    def complete_mixes(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Turn values of the factors and categories into mixes that can be cast.

        :param mixes: A table of ``variables``. Dependent inputs are ignored.
        :returns: The mixes, rounded and with the columns of :meth:`add_context`. Some may violate a bound.
        """
        mixes = self._clip_inputs(mixes.assign(**(mixes[self.factors] / self.steps).round() * self.steps))
        for _ in range(0 if self.is_study else REPAIR_ITERATION_COUNT):
            mixes = self._repair_mixes(mixes)
        means = self.tested_mixes[self.relations.columns].mean()
        deviations = (mixes[means.index] - means).to_numpy() @ self.relations.to_numpy(float).T
        mixes[self.relations.index] = means[self.relations.index].to_numpy() + deviations
        mixes = self._fill_with_aggregate(mixes)
        mass_columns = [
            *MASS_COLUMNS,
            *(list_masses(self.specification.ingredients) if self.has_masses else []),
        ]
        varying_names = [*self.factors, *self.relations.index]
        mixes = mixes.round(
            {
                name: 1 if name in mass_columns and self.steps.get(name, 1) >= 0.1 else 6
                for name in varying_names
            }
        )
        if set(CURING_COLUMNS) <= set(mixes):
            ambient_mask = (mixes.curing_time_h == 0) | (mixes.curing_temp_c <= MAX_AMBIENT_TEMP_C)
            tested_temperatures = self.tested_mixes.curing_temp_c[self.tested_mixes.curing_time_h == 0]
            if not self.is_study or tested_temperatures.nunique() == 1:
                ambient_temp_c = tested_temperatures.iloc[0] if self.is_study else AMBIENT_TEMP_C
                mixes.loc[ambient_mask, CURING_COLUMNS] = 0, ambient_temp_c
        binder_columns = [*BINDER_COLUMNS, *list_masses(self.specification.ingredients, "precursor")]
        has_binder = mixes.filter(binder_columns).sum(axis=1) > 0
        return self.add_context(mixes[has_binder | (not self.has_masses)].dropna().copy())

    def add_context(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Add the columns that the model and the constraints need beyond the variables.

        :param mixes: A table of ``variables``.
        :returns: ``mixes`` with the source, age, specimen, silicate and rest period, and with the derived
            proportions that the meanings of the columns allow.
        """
        specification = self.specification
        input_columns = self.domain.imputer.input_columns
        context: dict[str, Any] = {"source": specification.source, "specimen": specification.specimen}
        if "age_days" in input_columns:
            context["age_days"] = specification.age_days
        if "sodium_silicate_kg" in mixes:
            context |= convert_silicate_to_columns(specification.silicate)
        if "rest_time_h" in input_columns and "curing_time_h" in mixes:
            max_rest_h = (specification.hours_to_first_test - mixes.curing_time_h).clip(lower=0)
            default_rest_h = get_source_defaults(specification.source, self.domain).rest_time_h
            context["rest_time_h"] = max_rest_h.clip(upper=default_rest_h).where(mixes.curing_time_h > 0, 0)
        if self.has_masses:
            context |= dict(
                self.specification.compute_proportions(mixes)[self._list_known_proportions()].items()
            )
        return mixes.assign(**{name: values for name, values in context.items() if name not in mixes})

    def _list_known_proportions(self) -> list[str]:
        """Return the derived proportions for which every column has the meaning that they need."""
        kinds = set(self.specification.ingredients.values())
        has_solution_ratios = not self.is_study or (self.has_solutions and "activator" not in kinds)
        return [
            *(["slag_pct"] if "slag_kg" in self.variables else []),
            *(["paste_litres", "yield_litres"] if self.has_volumes or not self.is_study else []),
            *(["total_water_kg", *ACTIVATOR_RATIOS] if has_solution_ratios else []),
        ]

    def is_within_domain(self, candidates: pd.DataFrame) -> pd.Series:
        """Test whether candidates are in the tested ranges and, unless `is_spanned`, near a tested mix.

        :param candidates: Mixes with their ``distance`` from the nearest tested mix.
        :returns: A boolean mask.
        """
        tested_values = self.tested_mixes[self.numeric_variables]
        is_scaled = tested_values.columns.str.endswith("_kg") & (not self.is_study)
        tolerance = np.where(
            is_scaled | tested_values.columns.isin(self.filling_aggregates),
            YIELD_TOLERANCE,
            RELATIVE_TOLERANCE,
        )
        values = candidates[self.numeric_variables]
        is_within = values.ge(tested_values.min() - tolerance * tested_values.min().abs())
        is_within &= values.le(tested_values.max() + tolerance * tested_values.max().abs())
        if set(CURING_COLUMNS) <= set(is_within):
            is_within["curing_temp_c"] |= candidates.curing_time_h == 0
        is_near = candidates.distance <= DISTANCE_THRESHOLD_FRACTION * self.domain.distance_threshold
        return is_within.all(axis=1) & (is_near | self.is_spanned)
