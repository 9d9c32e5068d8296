"""Check column mappings against physical constraints. A check fails if most rows violate it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpc_nb.data.chemistry import SPECIFIC_GRAVITY, compute_naoh_density, compute_naoh_mass_fraction
from gpc_nb.data.schema import BINDER_COLUMNS, MASS_COLUMNS, OXIDE_COLUMNS, QUANTITIES, TOTAL_COMPONENTS
from gpc_nb.data.validation import RATIO_RTOL
from gpc_nb.spreadsheet.derivation import WATER_COLUMNS, DerivedQuantities
from gpc_nb.spreadsheet.parsed_column import ParsedColumn
from gpc_nb.spreadsheet.units import BATCH_UNIT_FACTORS

#: The volume of one cubic metre's masses at default specific gravities, from lightweight aggregate to
#: steel slag.
FEASIBLE_LITRES = (700, 1350)
#: Ranges that contain about 90% of the mixes in the literature data.
TYPICAL_LITRES = (900, 1080)
TYPICAL_ACTIVATOR_TO_BINDER = (0.33, 0.75)
TYPICAL_SILICATE_TO_NAOH = (0.4, 3.2)
MAX_TYPICAL_BINDER_KG = 700
MAX_TYPICAL_CURING_HOURS = 120
MAX_TYPICAL_EXTRA_WATER_KG = 80
#: Relative tolerances of the solutions' water and of the NaOH solids, which rest on assumed concentrations.
WATER_RTOL = 0.1
NAOH_SOLIDS_RTOL = 0.3


class ConstraintViolation(NamedTuple):
    """The columns whose meaning a failed check calls into doubt, and any contradiction to tell the user."""

    suspects: list[ParsedColumn]
    contradiction: str = ""
    #: The unit in which the suspects would probably pass.
    likely_unit: str = ""


def is_mostly_outside(values: np.ndarray, low: float, high: float) -> bool:
    """Return whether more than half of the finite `values` lie outside a range."""
    finite_values = values[np.isfinite(values)]
    return 2 * int(np.sum((finite_values < low) | (finite_values > high))) > len(finite_values)


def _compute_litres(derived: DerivedQuantities) -> np.ndarray:
    """Return the volume of each mix, or NaN if its binder, aggregate or activator is unknown."""
    masses = derived.solved_masses
    naoh_gravity = compute_naoh_density(np.nan_to_num(derived["naoh_molarity"], nan=12)) / 1000
    gravity = SPECIFIC_GRAVITY | {"naoh_solution_kg": naoh_gravity}
    litres = np.nan_to_num(masses["extra_water_kg"]) + np.nan_to_num(masses["superplasticiser_kg"])
    # A total counts at the gravity of its first component, and each known component corrects that.
    for total, (first, *others) in TOTAL_COMPONENTS.items():
        litres += derived.get_total_mass(total) / gravity[first]
        for name in others:
            litres += np.nan_to_num(masses[name]) * (
                1 / gravity.get(name, gravity[first]) - 1 / gravity[first]
            )
    return litres if derived.is_per_m3 else derived.nan_column


def _iterate_violations(derived: DerivedQuantities) -> Iterator[ConstraintViolation]:
    masses = derived.solved_masses
    mass_columns = [parsed for parsed in derived.parsed_columns if parsed.mapping.quantity in MASS_COLUMNS]
    ratios = [parsed for parsed in mass_columns if parsed.mapping.denominator]
    weighed = [parsed for parsed in mass_columns if parsed not in ratios]
    unitless = [parsed for parsed in weighed if parsed.column.header.unit in ("", "kg")]

    def find_columns(*quantities: str) -> list[ParsedColumn]:
        return [parsed for parsed in derived.parsed_columns if parsed.mapping.quantity in quantities]

    for first, *others in derived.columns.values():
        for other in others:
            if not (
                derived.is_additive([first, other])
                or np.allclose(first.numbers, other.numbers, equal_nan=True)
            ):
                yield ConstraintViolation([first, other])
    batch_masses = [parsed for parsed in weighed if parsed.mapping.unit in BATCH_UNIT_FACTORS]
    if 0 < len(batch_masses) < len(weighed):
        yield ConstraintViolation(batch_masses)
    if derived.is_per_m3:
        # A number with no unit is a mass per cubic metre only beside a plausible binder or aggregate.
        has_solids = find_columns(
            "binder_kg", "aggregate_kg", *BINDER_COLUMNS, *TOTAL_COMPONENTS["aggregate_kg"]
        )
        binder_kg = derived.get_total_mass("binder_kg")
        if not set(has_solids) & set(weighed) or is_mostly_outside(
            binder_kg[binder_kg > 0], *QUANTITIES["binder_kg"].plausible_range
        ):
            yield ConstraintViolation(unitless)
        for name in MASS_COLUMNS:
            values = masses[name] if name in TOTAL_COMPONENTS else derived[name]
            if is_mostly_outside(values[values != 0], *QUANTITIES[name].plausible_range):
                suspects = [parsed for parsed in ratios if parsed.mapping.quantity == name]
                components = find_columns(*TOTAL_COMPONENTS["activator_kg"]) * (name == "activator_kg")
                yield ConstraintViolation(suspects or [parsed for parsed in components if parsed in unitless])
        if is_mostly_outside(litres := _compute_litres(derived), *FEASIBLE_LITRES):
            contradiction = f"the masses fill {np.nanmedian(litres):,.0f} litres a m³"
            is_in_pounds = not ratios and 1500 < np.nanmedian(litres) < 1900
            yield ConstraintViolation(ratios or unitless, contradiction, "lb/yd3" * bool(is_in_pounds))

    for (name, denominator), stated in derived.stated_values.items():
        if name in MASS_COLUMNS:
            solved = masses[name] / masses[denominator] if denominator else masses[name]
            tolerance = (WATER_RTOL if name in WATER_COLUMNS else RATIO_RTOL) * stated + 0.005 * bool(
                denominator
            )
            if is_mostly_outside(np.abs(solved - stated) - tolerance, -np.inf, 1e-9):
                columns = derived.columns[name, denominator]
                contradiction = (
                    f"{columns[0].column.name!r} is about {np.nanmedian(stated):.3g}, "
                    f"and the other columns give {np.nanmedian(solved):.3g}"
                )
                yield ConstraintViolation(columns, contradiction)
    solution_water = masses["total_water_kg"] - masses["extra_water_kg"]
    if is_mostly_outside(masses["extra_water_kg"] / solution_water, -WATER_RTOL, np.inf) or is_mostly_outside(
        masses["water_kg"], 0, np.inf
    ):
        yield ConstraintViolation(find_columns(*WATER_COLUMNS), "the water is less than the solutions hold")
    solids_fraction = masses["naoh_solid_kg"] / masses["naoh_solution_kg"]
    solids_error = solids_fraction / compute_naoh_mass_fraction(derived["naoh_molarity"]) - 1
    if is_mostly_outside(solids_fraction, 0, 1) or is_mostly_outside(
        np.abs(solids_error), 0, NAOH_SOLIDS_RTOL
    ):
        yield ConstraintViolation(find_columns("naoh_solid_kg"), "the NaOH solids do not fit the solution")
    if any(
        is_mostly_outside(masses[name] / masses["binder_kg"], -RATIO_RTOL, np.inf) for name in BINDER_COLUMNS
    ):
        suspects = [parsed for parsed in find_columns(*BINDER_COLUMNS) if parsed in ratios]
        yield ConstraintViolation(suspects or find_columns("binder_kg"), "the binders exceed their total")
    if is_mostly_outside(derived["curing_time_h"] / (24 * derived["age_days"]), 0, 1.05):
        yield ConstraintViolation(find_columns("curing_time_h"), "the heat curing is longer than the age")
    for name in ("silicate_sio2_pct", "silicate_na2o_pct"):
        if is_mostly_outside(derived[name][derived[name] != 0], *QUANTITIES[name].plausible_range):
            yield ConstraintViolation(find_columns(name))


@np.errstate(divide="ignore", invalid="ignore")
def find_constraint_violations(derived: DerivedQuantities) -> list[ConstraintViolation]:
    """Return the checks that the mappings fail."""
    return [violation for violation in _iterate_violations(derived) if any(violation)]


@np.errstate(divide="ignore", invalid="ignore")
def count_soft_violations(derived: DerivedQuantities) -> int:
    """Count the ways in which the mixes, or the set of columns, would be unusual. This breaks ties."""
    masses = derived.solved_masses
    stated = derived.stated_quantities
    curing_time_h = derived["curing_time_h"]
    violations = [
        is_mostly_outside(curing_time_h[curing_time_h > 0], 0, MAX_TYPICAL_CURING_HOURS),
        is_mostly_outside(_compute_litres(derived), *TYPICAL_LITRES),
        is_mostly_outside(masses["activator_kg"] / masses["binder_kg"], *TYPICAL_ACTIVATOR_TO_BINDER),
        is_mostly_outside(
            masses["sodium_silicate_kg"] / masses["naoh_solution_kg"], *TYPICAL_SILICATE_TO_NAOH
        ),
        derived.is_per_m3 and is_mostly_outside(masses["binder_kg"], 0, MAX_TYPICAL_BINDER_KG),
        derived.is_per_m3
        and is_mostly_outside(masses["extra_water_kg"], -np.inf, MAX_TYPICAL_EXTRA_WATER_KG),
        # A table of masses lists the binder; with NaOH solids, the water that dissolves them; and the
        # silicate's SiO₂ only with its Na₂O, and apart from the binder's oxides.
        len(stated & set(MASS_COLUMNS)) > 1 and not stated & {"binder_kg", *BINDER_COLUMNS},
        "naoh_solid_kg" in stated and not stated & {"naoh_solution_kg", "activator_kg", *WATER_COLUMNS},
        "coarse_aggregate_kg" in stated and not stated & {"fine_aggregate_kg", "aggregate_kg"},
        "water_kg" in stated and "naoh_solid_kg" not in stated,
        "silicate_sio2_pct" in stated and "silicate_na2o_pct" not in derived.table,
        bool(stated & set(OXIDE_COLUMNS)) and "sio2_pct" not in stated,
    ]
    return sum(map(bool, violations))
