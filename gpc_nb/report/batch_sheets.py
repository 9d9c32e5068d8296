"""Documents for casting trial mixes: printable batch sheets, and a workbook for the test results."""

import io
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import xlsxwriter

from gpc_nb.data.inputs import list_inputs
from gpc_nb.data.labels import get_axis_label, get_display_name, get_unit_suffix
from gpc_nb.data.schema import (
    ALL_QUANTITIES,
    CURING_COLUMNS,
    MASS_COLUMNS,
    SILICATE_COLUMNS,
    TARGET,
    sort_columns,
)
from gpc_nb.design.batch import compute_batch_masses, limit_moisture
from gpc_nb.design.materials import list_masses
from gpc_nb.design.problem import SLUMP, DesignProblem, list_responses
from gpc_nb.design.space import DesignSpace
from gpc_nb.design.specification import MixSpecification
from gpc_nb.report.tables import format_table
from gpc_nb.report.templating import render_template


def _describe_range(response: str, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        limit = f"at most {high:g}" if low is None else f"at least {low:g}"
        return f"{get_display_name(response)} of {limit}{get_unit_suffix(response)}"
    return f"{get_display_name(response)} of {low:g} to {high:g}{get_unit_suffix(response)}"


def describe_specification(specification: MixSpecification) -> str:
    """Summarise the performance requirements for a batch sheet or a caption.

    :param specification: The mix specification.
    :returns: The required strengths, the ranges of other responses and the specimen, as text.

    >>> from gpc_nb.design import MixSpecification
    >>> describe_specification(MixSpecification(required_mpa=44, specimen="cube"))
    'Required: an average compressive strength of 44.0 MPa at 28 days. Specimen: cube.'
    """
    requirements = [
        f"an average compressive strength of {specification.required_mpa:.1f} MPa "
        f"at {specification.age_days:g} days"
    ]
    if specification.early_mpa:
        requirements.append(
            f"{specification.early_mpa:.1f} MPa at demoulding, "
            f"{24 * specification.early_days:g} h after casting"
        )
    if specification.slump_mm:
        requirements.append("a slump of {:g} to {:g} mm".format(*specification.slump_mm))
    requirements += [
        _describe_range(name, *limits) for name, limits in (specification.requirements or {}).items()
    ]
    return f"Required: {'; '.join(requirements)}. Specimen: {specification.specimen}."


def _get_test_ages(specification: MixSpecification) -> list[float]:
    if specification.early_mpa:
        return [specification.early_days, specification.age_days]
    return [specification.age_days]


@dataclass(frozen=True)
class BatchSheet:
    """The settings of a trial batch, from which a one-page sheet is rendered for each mix.

    :param space: The design space. Its specification includes the aggregate's moisture contents.
    :param litres: The volume of the batch.
    :param flake_purity_pct: The NaOH content of the NaOH solids, in % by mass.
    :param basis: A sentence for the sheet that names the fly ash source and the training data.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.design import DesignSpace, MixSpecification, parse_batch_mix
    >>> space = DesignSpace(load_mixes("demo"), MixSpecification(required_mpa=30, fine_moisture_pct=2))
    >>> mix = parse_batch_mix({"fly_ash_kg": 400, "coarse_aggregate_kg": 1200, "fine_aggregate_kg": 650,
    ...     "sodium_silicate_kg": 100, "naoh_solution_kg": 50, "naoh_molarity": 10}, space).iloc[0]
    >>> sheet = BatchSheet(space, litres=50, flake_purity_pct=98, basis="An example.")
    >>> sheet.compute_masses(mix).head(3)
               material  design_kg  moisture_kg  weigh_kg
    0           Fly ash      400.0          0.0     20.00
    1  Coarse aggregate     1200.0          0.0     60.00
    2    Fine aggregate      650.0         13.0     33.15
    """

    space: DesignSpace
    litres: float
    flake_purity_pct: float
    basis: str

    @property
    def specification(self) -> MixSpecification:
        """The mix specification."""
        return self.space.specification

    def compute_masses(self, mix: pd.Series) -> pd.DataFrame:
        """Compute the batch masses.

        :param mix: One row of a mixes table.
        :returns: Each material's `design_kg` and `moisture_kg` per cubic metre, and `weigh_kg` for the batch.
        """
        moisture_pcts = self.specification.coarse_moisture_pct, self.specification.fine_moisture_pct
        return compute_batch_masses(
            mix[self.space.variables],
            self.litres,
            *moisture_pcts,
            self.flake_purity_pct,
            self.specification.ingredients if self.space.has_masses else {},
        )

    def describe_moisture(self, mix: pd.Series) -> str:
        """Describe the moisture contents at which the aggregate is weighed.

        :param mix: One row of a mixes table.
        :returns: Text that gives the moisture contents, and says if the aggregate must be dried first.
        """
        moisture_pcts = self.specification.coarse_moisture_pct, self.specification.fine_moisture_pct
        coarse_pct, fine_pct = limit_moisture(mix[self.space.variables], *moisture_pcts)
        description = (
            f"Design masses are for saturated surface-dry aggregate. It is weighed with {coarse_pct:g}% free "
            f"water in the coarse aggregate and {fine_pct:g}% in the fine."
        )
        if (coarse_pct, fine_pct) != moisture_pcts:
            description += " The aggregate is too wet for this mix: dry it to those moisture contents first."
        return description

    def _tabulate_inputs(self, mix: pd.Series) -> tuple[list[list[str]], list[list[str]], bool]:
        """Return the rows of the masses, those of the other inputs, and whether the mix has NaOH flakes."""
        masses = self.compute_masses(mix)
        has_flakes = "NaOH flakes" in set(masses.material)
        mass_rows = []
        if len(masses):
            masses.loc[len(masses)] = ["Total", *masses.sum(numeric_only=True)]
            # The last column, the batch mass, has three decimals. The masses per cubic metre have one.
            rows = zip(format_table(masses, "", digits=1), format_table(masses, "", digits=3), strict=True)
            mass_rows = [rounded[:-1] + precise[-1:] for rounded, precise in rows]
        listed_names = [
            *MASS_COLUMNS,
            *(["naoh_molarity"] if has_flakes or not mix.get("naoh_molarity") else []),
        ]
        listed_names += list_masses(self.specification.ingredients) if self.space.has_masses else []
        listed_names += CURING_COLUMNS if set(CURING_COLUMNS) <= set(mix.index) else []
        settings = [
            [get_axis_label(name), value if isinstance(value, str) else f"{value:g}"]
            for name, value in mix[
                [name for name in self.space.variables if name not in listed_names]
            ].items()
        ]
        return mass_rows, settings, has_flakes

    def render_html(self, mixes: Iterable[pd.Series]) -> bytes:
        """Render the batch sheets.

        :param mixes: Evaluated mixes with `meets_the_brief`, such as the rows from `propose_trial_mixes`.
        :returns: A UTF-8 HTML document that prints one page for each mix.
        """
        return render_template(
            "batch_sheets.html",
            sheet=self,
            sections=[(mix, *self._tabulate_inputs(mix)) for mix in mixes],
            requirements=describe_specification(self.specification),
            test_ages=_get_test_ages(self.specification),
            response_labels=list(map(get_axis_label, self.specification.requirements or {})),
        ).encode()


def make_trial_workbook(
    proposed_mixes: pd.DataFrame, previous_trials: pd.DataFrame, problem: DesignProblem, source: str
) -> bytes:
    """Make the workbook that, once its results are filled in, is the next run's `trial_mixes`.

    :param proposed_mixes: The mixes to cast, indexed by label. Each distinct mix gets a row at each test age.
    :param previous_trials: Earlier trial results. They come first, so that one file holds every trial.
    :param problem: Supplies the inputs, the test ages and the responses to measure.
    :param source: The fly ash source to record for `proposed_mixes`.
    :returns: The content of an xlsx file.

    >>> import io
    >>> from python_calamine import CalamineWorkbook
    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=40, early_mpa=15), model)
    >>> content = make_trial_workbook(mixes.head(1).set_axis(["Trial 1"]), mixes.head(0), problem, "my ash")
    >>> workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    >>> [row[:2] for row in workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()]
    [['Mix ID', 'Source'], ['Trial 1', 'my ash'], ['Trial 1', 'my ash']]
    """
    space = problem.space
    imputer = space.domain.imputer
    # A study's silicate composition is an assumption, unless it is among the variables.
    silicate_columns = [] if space.is_study else SILICATE_COLUMNS
    context_columns = proposed_mixes.columns.intersection([*silicate_columns, "rest_time_h", "specimen"])
    distinct_mixes = proposed_mixes[context_columns.union(space.variables)].drop_duplicates(space.variables)
    ages = _get_test_ages(problem.specification) if "age_days" in imputer.input_columns else [None]
    new_rows = distinct_mixes.loc[distinct_mixes.index.repeat(len(ages))]
    exposures = {name: value for name, value in imputer.generic_defaults.items() if name not in new_rows}
    new_rows = new_rows.assign(source=source, age_days=ages * len(distinct_mixes), **exposures)
    previous_inputs = ["source", "specimen", *list_inputs(previous_trials)]
    previous_results = [*list_responses(previous_trials), TARGET]
    previous_rows = previous_trials.filter(previous_inputs + previous_results).dropna(axis=1, how="all")
    rows = pd.concat([previous_rows.set_axis(["cast earlier"] * len(previous_rows)), new_rows])
    other_responses = [*problem.models, *previous_rows.columns.intersection(previous_results)]
    result_columns = [
        *dict.fromkeys(name for name in other_responses if name not in (SLUMP, TARGET)),
        SLUMP,
        TARGET,
    ]
    table = rows[sort_columns(rows.columns.drop(result_columns, errors="ignore"))].dropna(axis=1, how="all")
    table = table.assign(**rows.reindex(columns=result_columns))
    headers = [ALL_QUANTITIES[name].label if name in ALL_QUANTITIES else name for name in table]

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        worksheet = workbook.add_worksheet("Mixes")
        # Write every string as text, never as a formula or a URL.
        worksheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
        header_format = workbook.add_format({"bold": True, "text_wrap": True, "valign": "top"})
        result_format = workbook.add_format({"bg_color": "#FFF2CC", "border": 1})
        worksheet.write_row(0, 0, ["Mix ID", *headers], header_format)
        for row_index, row in enumerate(table.itertuples(), start=1):
            for column_index, (name, value) in enumerate(zip(["", *table], row, strict=True)):
                cell_format = result_format if name in result_columns else None
                worksheet.write(row_index, column_index, None if pd.isna(value) else value, cell_format)
        worksheet.set_column(0, table.shape[1], 14)
        worksheet.freeze_panes(1, 1)
    return buffer.getvalue()
