"""Derive the mix proportions from a file's masses, totals, ratios and fractions.

Each stated quantity is a linear equation in the component masses. Equations are added in sequence,
vectorised over rows. One that depends linearly on earlier ones is ignored, so order sets precedence.
All inference of missing quantities is in this module.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import SILICATE_WATER, compute_naoh_mass_fraction
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    MASS_COLUMNS,
    QUANTITIES,
    RATIO_COLUMNS,
    TARGET,
    TOTAL_COMPONENTS,
    get_columns_with_role,
)
from gpc_nb.data.validation import RATIO_RTOL
from gpc_nb.spreadsheet.headers import CURING_REGIME
from gpc_nb.spreadsheet.layout import Column
from gpc_nb.spreadsheet.parsed_column import UNMAPPED, ParsedColumn
from gpc_nb.spreadsheet.units import BATCH_UNIT_FACTORS, MAX_AMBIENT_TEMP_C, UNIT_FACTORS, parse_curing_text

COMPONENT_COLUMNS = [
    name for name in get_columns_with_role("binder", "ingredient") if name.endswith("_kg")
] + ["naoh_solid_kg"]
WATER_COLUMNS = ("water_kg", "total_water_kg")
#: Several columns of one of these are summed, such as two sizes of coarse aggregate.
ADDITIVE_COLUMNS = (*BINDER_COLUMNS, "coarse_aggregate_kg", "fine_aggregate_kg")
TOTAL_BY_CLASS = {"precursor": "binder_kg", "aggregate": "aggregate_kg", "activator": "activator_kg"}
#: The uncertainty of extra water derived from total water, in kg/m³. Smaller values become 0.
MIN_EXTRA_WATER_KG = 1
#: An equation is independent if this fraction of its squared norm lies in the null space. Less is rounding
#: error, as when a file gives a ratio as 3 and its inverse as 0.33.
_INDEPENDENCE_RTOL = 1e-4
#: A mass is determined if the squared norm of its coefficients in the null space is below this.
_DETERMINED_ATOL = 1e-12


class MassBalanceSolver:
    """An incremental linear solver for the component masses of each row."""

    def __init__(self, row_count: int) -> None:
        #: A solution of the equations so far, shape (rows, components).
        self.solution = np.zeros((row_count, len(COMPONENT_COLUMNS)))
        #: The projection onto their null space, shape (rows, components, components).
        self.null_projector = np.tile(np.eye(len(COMPONENT_COLUMNS)), (row_count, 1, 1))
        #: The mass fraction of water in the silicate solution, which total water includes.
        self.silicate_water_fraction = np.full(row_count, np.nan)

    def _get_coefficients(self, name: str) -> np.ndarray:
        """Return the coefficient of each component in the mass `name`, shape (rows, components)."""
        coefficients = np.zeros_like(self.solution)
        terms: dict = dict.fromkeys(TOTAL_COMPONENTS.get(name, [name]), 1)
        if name in ("water_kg", "total_water_kg"):
            terms = {"naoh_solution_kg": 1, "naoh_solid_kg": -1, "extra_water_kg": 1}
        if name == "total_water_kg":
            terms["sodium_silicate_kg"] = self.silicate_water_fraction
        for component, coefficient in terms.items():
            coefficients[:, COMPONENT_COLUMNS.index(component)] = coefficient
        return coefficients

    def add_equation(self, name: str, values: np.ndarray | float, denominator: str = "") -> None:
        """Add `name = values`, or `name = values * denominator`. Rows where `values` is NaN are unchanged."""
        values = np.broadcast_to(values, len(self.solution))
        coefficients = self._get_coefficients(name)
        right_hand_side = values
        if denominator:
            coefficients = coefficients - values[:, None] * self._get_coefficients(denominator)
            right_hand_side = np.zeros(len(values))
        coefficients = np.where(np.isnan(values)[:, None], 0, coefficients)
        projected = np.einsum("rij,rj->ri", self.null_projector, coefficients)
        squared_norm = np.vecdot(projected, coefficients)
        independent_mask = squared_norm > _INDEPENDENCE_RTOL * np.vecdot(coefficients, coefficients)
        gain = projected[independent_mask] / squared_norm[independent_mask, None]
        self.solution[independent_mask] += (
            gain * (right_hand_side - np.vecdot(coefficients, self.solution))[independent_mask, None]
        )
        self.null_projector[independent_mask] -= gain[:, :, None] * projected[independent_mask, None, :]

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the mass `name`, with NaN in the rows where it is underdetermined."""
        coefficients = self._get_coefficients(name)
        determined_mask = (
            np.einsum("ri,rij,rj->r", coefficients, self.null_projector, coefficients, optimize=False)
            < _DETERMINED_ATOL
        )
        return np.where(determined_mask, np.vecdot(coefficients, self.solution).round(8) + 0.0, np.nan)


class DerivedQuantities:
    """The stated and derived quantities of the rows at `row_indices`, given one mapping per column.

    Of the other `columns`, a material counts towards the total of its class, and a quantity that one of them
    may be does not default to 0.
    """

    @np.errstate(divide="ignore", invalid="ignore")
    def __init__(
        self, parsed_columns: Sequence[ParsedColumn], columns: Sequence[Column], row_indices: np.ndarray
    ) -> None:
        self.parsed_columns = parsed_columns
        mapped_columns = {parsed.column for parsed in parsed_columns}
        unmapped = [column for column in columns if column not in mapped_columns and column.role != "label"]
        self.unmapped_materials = [
            ParsedColumn(column, UNMAPPED)
            for column in unmapped
            if column.kind and not column.header.quantities
        ]
        self.doubtful_quantities = {
            name for column in unmapped if column.kind for name in column.header.quantities
        }
        self.row_indices = row_indices
        self.nan_column = np.full(len(row_indices), np.nan)
        #: The columns for each (quantity, denominator). `stated_values` holds their combined values.
        self.columns: dict[tuple[str, str], list[ParsedColumn]] = defaultdict(list)
        for parsed in self.parsed_columns:
            if parsed.mapping.quantity in UNIT_FACTORS and parsed.mapping.quantity != TARGET:
                self.columns[parsed.mapping.quantity, parsed.mapping.denominator].append(parsed)
        self.stated_values = {key: self._combine_columns(columns) for key, columns in self.columns.items()}
        self.stated_quantities = {quantity for quantity, _ in self.stated_values}

        mass_units = {
            parsed.mapping.unit
            for parsed in self.parsed_columns
            if parsed.mapping.quantity in MASS_COLUMNS and not parsed.mapping.denominator
        }
        #: Whether the masses are per cubic metre. If not, only their ratios are kept.
        self.is_per_m3 = bool(mass_units) and not mass_units & set(BATCH_UNIT_FACTORS)
        self.solver = MassBalanceSolver(len(row_indices))
        self.table = {
            name: values
            for (name, denominator), values in self.stated_values.items()
            if name not in MASS_COLUMNS
        }
        self._solve_masses(has_scale=bool(mass_units))
        self._tabulate_masses()
        self._fill_curing()

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the quantity `name`, or all NaN if it is neither stated nor derived."""
        return self.table.get(name, self.nan_column)

    def is_additive(self, columns: Sequence[ParsedColumn]) -> bool:
        """Return whether `columns` of one quantity are distinct materials to sum, and not duplicates."""
        quantity = columns[0].mapping.quantity
        if all(parsed.column.is_explicit for parsed in columns[1:]):
            return quantity in MASS_COLUMNS
        are_unambiguous = quantity == "other_binder_kg" or all(
            len(parsed.column.header.quantities) == 1 for parsed in columns
        )
        return (
            quantity in ADDITIVE_COLUMNS
            and are_unambiguous
            and len({tuple(parsed.column.header_parts) for parsed in columns}) > 1
        )

    def is_sole_source(self, parsed: ParsedColumn) -> bool:
        """Return whether a column of the mixes table takes its values from `parsed` alone."""
        mapping = parsed.mapping
        is_unique = len(self.columns.get((mapping.quantity, mapping.denominator), [])) < 2
        return is_unique and mapping.schema_column in (*self.table, TARGET)

    def is_represented(self, parsed: ParsedColumn) -> bool:
        """Return whether the schema's columns hold all that `parsed` says, so that it needs no column."""
        column = parsed.column
        quantity = parsed.mapping.quantity
        if quantity == CURING_REGIME:  # unless it says more than a time and a temperature
            texts = parsed.get_series().astype("str")
            curing = pd.DataFrame({name: self[name] for name in CURING_COLUMNS}, texts.index)
            says_more = (
                texts.nunique() > len(curing.drop_duplicates()) and not texts.str.contains(r"\d").any()
            )
            return not (says_more or self.find_incomplete_curing_rows(parsed))
        if column.requested_role:
            return self.is_sole_source(parsed)
        has_column = bool({quantity, parsed.mapping.schema_column} & {*self.table, TARGET})
        if column.is_explicit and not column.kind and has_column:
            return True
        siblings = self.columns.get((quantity, parsed.mapping.denominator), [])
        is_named_binder = quantity == "other_binder_kg" and "other binder" not in column.search_text
        if is_named_binder or (len(siblings) > 1 and self.is_additive(siblings)):
            return False
        has_components = quantity in TOTAL_COMPONENTS and bool(
            np.isfinite(self.solved_masses[quantity]).any()
        )
        return has_column or (has_components and self.is_per_m3)

    def find_incomplete_curing_rows(self, parsed: ParsedColumn) -> list[int]:
        """Return the rows whose curing description in `parsed` leaves the time or the temperature unknown."""
        texts = parsed.get_text_series()
        return list(texts.index[texts.notna() & np.isnan(self["curing_time_h"] + self["curing_temp_c"])])

    def get_total_mass(self, name: str) -> np.ndarray:
        """Return a mass. A total includes the unmapped materials of its class, or is NaN without theirs."""
        masses = self.solved_masses[name].clip(min=0)
        for parsed in self.unmapped_materials:
            if TOTAL_BY_CLASS.get(parsed.column.kind) == name and parsed.column.header.unit == "kg/m3":
                masses = masses + parsed.numbers[self.row_indices]
            elif TOTAL_BY_CLASS.get(parsed.column.kind) == name and parsed.column.header.unit != "%":
                masses = np.where(parsed.numbers[self.row_indices] == 0, masses, np.nan)
        return masses

    def _combine_columns(self, columns: list[ParsedColumn]) -> np.ndarray:
        values = np.array([parsed.numbers[self.row_indices] for parsed in columns])
        if len(columns) == 1 or not self.is_additive(columns):
            return values[0]
        return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))

    def _find_absent_binders(self) -> list[str]:
        """Return the binders of zero mass. The remainder of a stated total is fly ash or another binder."""
        absent_binders = [name for name in BINDER_COLUMNS if name not in self.stated_quantities]
        has_binder_total = "binder_kg" in self.stated_quantities or any(
            (name, "binder_kg") in self.stated_values for name in BINDER_COLUMNS
        )
        allows_remainder = (
            "binder_kg" in self.stated_quantities or ("fly_ash_kg", "binder_kg") in self.stated_values
        )
        if "fly_ash_kg" not in absent_binders:
            return [name for name in absent_binders if name == "slag_kg" or not allows_remainder]
        names = {name for key in self.stated_values for name in key}
        is_activated = bool(names & {"naoh_molarity", "activator_kg", *TOTAL_COMPONENTS["activator_kg"]})
        if "fly_ash_kg" in names or (has_binder_total and (is_activated or "slag_kg" in names)):
            return absent_binders[1:]
        return [] if has_binder_total or len(absent_binders) == len(BINDER_COLUMNS) else absent_binders

    def _solve_masses(self, has_scale: bool) -> None:
        solver = self.solver
        if not has_scale:
            solver.add_equation("binder_kg", 1.0)
        for name in self._find_absent_binders():
            if name not in self.doubtful_quantities:
                solver.add_equation(name, 0.0)
        # Precedence: component masses, totals, ratios, then water, which depends on the others.
        equations = [key for key in self.stated_values if key[0] in MASS_COLUMNS]
        equations.sort(key=lambda key: (bool(key[1]), key[0] not in COMPONENT_COLUMNS))
        for name, denominator in equations:
            if name not in WATER_COLUMNS and denominator not in WATER_COLUMNS:
                solver.add_equation(name, self.stated_values[name, denominator], denominator)
        solver.add_equation(
            "naoh_solid_kg", compute_naoh_mass_fraction(self["naoh_molarity"]), denominator="naoh_solution_kg"
        )
        self._derive_silicate_composition()
        for name, denominator in equations:
            if name in WATER_COLUMNS or denominator in WATER_COLUMNS:
                solver.add_equation(name, self.stated_values[name, denominator], denominator)
        open_quantities = self.stated_quantities | self.doubtful_quantities
        if not {"extra_water_kg", *WATER_COLUMNS} & open_quantities:
            solver.add_equation("extra_water_kg", np.where(np.isnan(solver["naoh_solution_kg"]), np.nan, 0))
        for name in {"other_binder_kg", "superplasticiser_kg"} - open_quantities:
            solver.add_equation(name, 0.0)

    def _fill_missing(self, name: str, *candidates: np.ndarray) -> None:
        """Fill the NaN values of the column `name` from the first finite value among `candidates`."""
        values = self[name]
        for candidate in candidates:
            values = np.where(np.isnan(values) & np.isfinite(candidate), candidate, values)
        if not np.isnan(values).all():
            self.table[name] = values

    def _derive_silicate_composition(self) -> None:
        """Derive the silicate's SiO₂ and Na₂O from any two of SiO₂, Na₂O, modulus and solids content."""
        for parsed in self.parsed_columns:
            if parsed.mapping.quantity.startswith("silicate_") and parsed.mapping.unit == "kg/m3":
                self.table[parsed.mapping.quantity] = (
                    100 * parsed.numbers[self.row_indices] / self.solver["sodium_silicate_kg"]
                )
        modulus = self["silicate_modulus"]
        solids = self["silicate_solids_pct"]
        solids = np.where(np.isnan(solids), 100 - self["silicate_water_pct"], solids)
        sio2 = self["silicate_sio2_pct"]
        self._fill_missing("silicate_na2o_pct", solids / (1 + modulus), sio2 / modulus, solids - sio2)
        self._fill_missing(
            "silicate_sio2_pct", self["silicate_na2o_pct"] * modulus, solids - self["silicate_na2o_pct"]
        )
        solids = np.where(np.isnan(solids), self["silicate_sio2_pct"] + self["silicate_na2o_pct"], solids)
        self.solver.silicate_water_fraction = np.nan_to_num(1 - solids / 100, nan=SILICATE_WATER)

    def _tabulate_masses(self) -> None:
        #: The unclipped solution for each mass, which may be slightly negative.
        self.solved_masses = {name: self.solver[name] for name in MASS_COLUMNS}
        clipped_masses = {name: values.clip(min=0) for name, values in self.solved_masses.items()}
        noise_thresholds = {
            "other_binder_kg": RATIO_RTOL * clipped_masses["binder_kg"],
            "extra_water_kg": MIN_EXTRA_WATER_KG * self.is_per_m3,
        }
        for name, threshold in noise_thresholds.items():
            if name not in self.stated_quantities:
                clipped_masses[name] = np.where(clipped_masses[name] < threshold, 0, clipped_masses[name])

        for (name, denominator), values in self.stated_values.items():
            if column := self.columns[name, denominator][0].mapping.schema_column if denominator else "":
                self.table[column] = values
            elif name in MASS_COLUMNS and not denominator and self.is_per_m3:
                self.table[name] = values
        self._fill_missing("naoh_to_silicate", 1 / self["silicate_to_naoh"])
        for ratio in RATIO_COLUMNS:
            numerator_mass, denominator_mass = (
                self.get_total_mass(name) for name in QUANTITIES[ratio].ratio_of or ()
            )
            if (numerator_mass > 0).any():
                self._fill_missing(ratio, numerator_mass / denominator_mass)

        for name in MASS_COLUMNS if self.is_per_m3 else []:
            if name in TOTAL_COMPONENTS:  # a total gets a column only if no row has all of its components
                needs_column = bool(
                    np.isnan(sum(clipped_masses[component] for component in TOTAL_COMPONENTS[name])).all()
                )
            else:
                is_present = name == "extra_water_kg" or (
                    name != "total_water_kg" and bool((clipped_masses[name] > 0).any())
                )
                needs_column = is_present or name in self.stated_quantities
            if needs_column:
                self._fill_missing(name, clipped_masses[name])
        for name in ("slag", "other_binder"):
            binder_pct = 100 * clipped_masses[f"{name}_kg"] / clipped_masses["binder_kg"]
            if (stated_fraction := self.stated_values.get((f"{name}_kg", "binder_kg"))) is not None:
                binder_pct = 100 * stated_fraction
            if f"{name}_kg" not in self.table or np.isnan(self[f"{name}_kg"]).any():
                self._fill_missing(
                    f"{name}_pct", binder_pct.round(8) if (binder_pct > 0).any() else self.nan_column
                )

    def _fill_curing(self) -> None:
        """Fill the curing from text cells. Ambient curing has no heating time, whatever a column says."""
        ambient_mask = np.full(len(self.row_indices), False)
        for parsed in self.parsed_columns:
            if parsed.mapping.quantity in (CURING_REGIME, *CURING_COLUMNS):
                cells = np.array(list(parsed.column.cells.values()), dtype=object)[self.row_indices]
                curing_by_row = [parse_curing_text(cell) if isinstance(cell, str) else {} for cell in cells]
                hours, temperatures = (
                    np.array([curing.get(name, np.nan) for curing in curing_by_row])
                    for name in CURING_COLUMNS
                )
                self._fill_missing("curing_time_h", hours)
                self._fill_missing("curing_temp_c", temperatures)
                if (is_overridden := (hours == 0) & (self["curing_temp_c"] > MAX_AMBIENT_TEMP_C)).any():
                    self.table["curing_temp_c"] = np.where(is_overridden, temperatures, self["curing_temp_c"])
                ambient_mask |= hours == 0
        if "curing_time_h" in self.table:
            is_canonical = any(
                parsed.column.header.is_canonical for parsed in self.columns.get(("curing_time_h", ""), [])
            )
            ambient_mask |= (self["curing_temp_c"] <= MAX_AMBIENT_TEMP_C) & (
                np.isnan(self["curing_time_h"]) | (not is_canonical)
            )
            self.table["curing_time_h"] = np.where(ambient_mask, 0.0, self["curing_time_h"])
