"""A design problem: the models of its responses, its objective, and the evaluation of candidate mixes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_mix_ids
from gpc_nb.data.labels import format_heading, get_display_name, lowercase_initial
from gpc_nb.data.schema import TARGET, get_columns_with_role
from gpc_nb.data.selection import drop_repeated_measurements
from gpc_nb.design.batch import compute_adjustable_water_kg, compute_moisture_kg
from gpc_nb.design.space import DesignSpace
from gpc_nb.design.specification import MixSpecification
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.units import extract_unit, get_standard_unit
from gpc_nb.strength.model import CALIBRATION_FOLD_COUNT, StrengthModel
from gpc_nb.text import check_names, join_with_and, normalize_text

SLUMP = "slump_mm"
#: The default slump range starts here, or at the measured median if that is lower.
DEFAULT_MIN_SLUMP_MM = 50
#: The default slump range ends at the height of the cone.
SLUMP_CONE_HEIGHT_MM = 300
#: A predicted slump must be inside its range by a quarter of the range, or by this margin if that is less.
MAX_SLUMP_MARGIN_MM = 25

#: The columns of `DesignProblem.check_constraints`. They are noun phrases, because sentences quote them.
STRENGTH_CONSTRAINT = "the required strength"
EARLY_STRENGTH_CONSTRAINT = "the strength at demoulding"
MOISTURE_CONSTRAINT = "the aggregate moisture correction"
DOMAIN_CONSTRAINT = "the applicability domain"


def get_prediction_column(response: str) -> str:
    """Return the column of the candidates that holds the predictions of `response`."""
    return {TARGET: "predicted_mpa", SLUMP: "predicted_slump_mm"}.get(response, f"Predicted {response}")


def get_probability_column(response: str) -> str:
    """Return the column of the candidates that holds the probability of meeting a response's requirement."""
    return "slump_chance" if response == SLUMP else f"Probability for {response}"


@dataclass(frozen=True)
class Objective:
    """A column of the candidates to minimise, after multiplication by `sign`."""

    column: str
    sign: int = 1
    #: The response that the column predicts, if any.
    response: str = ""

    @property
    def label(self) -> str:
        """Return a phrase such as `lowest CO₂`."""
        name = {"co2_kg": "CO₂", "cost": "cost"}.get(self.column) or get_display_name(
            self.response or self.column
        )
        return f"{'lowest' if self.sign > 0 else 'highest'} {name}"

    def compute_loss(self, candidates: pd.DataFrame) -> pd.Series:
        """Return the values to minimise."""
        return self.sign * candidates[self.column]


MAX_STRENGTH = Objective("predicted_mpa", -1, TARGET)


def resolve_header(mixes: pd.DataFrame, name: str, parameter_name: str) -> str:
    """Return the column that `name` denotes, if it is a header of the user's file, or else `name`."""
    provenance = Provenance.from_table(mixes)
    spellings = {normalize_text(text): text for text in [*provenance.read_as, *mixes.columns]}
    header = spellings.get(normalize_text(name), name)
    if header in mixes or header not in provenance.read_as:
        return header
    column = provenance.read_as[header]
    answer = provenance.answers.get(header, column)
    if answer == "slag_kg in % of binder_kg":
        return "slag_pct"
    if answer != column or extract_unit(normalize_text(header))[1] not in (
        "",
        "kg",
        get_standard_unit(column),
    ):
        raise InputError(
            f"{parameter_name} names {name!r}, which the mixes table holds in another unit. "
            f"Give it as {column}, which is the {lowercase_initial(format_heading(column))}."
        )
    return column


def resolve_specification(specification: MixSpecification, mixes: pd.DataFrame) -> MixSpecification:
    """Translate the user's headers to column names, and add the default slump range.

    :param specification: A specification whose bounds, requirements and objective may name headers.
    :param mixes: The training rows.
    :returns: The specification with column names. A requirement on the slump becomes ``slump_mm``.

    >>> from gpc_nb import load_mixes
    >>> resolve_specification(MixSpecification(required_mpa=30), load_mixes("demo")).slump_mm
    [50, 300]
    """
    bounds = {
        resolve_header(mixes, name, "bounds"): limits for name, limits in (specification.bounds or {}).items()
    }
    requirements = {
        resolve_header(mixes, name, "requirements"): limits
        for name, limits in (specification.requirements or {}).items()
    }
    if TARGET in requirements:
        raise InputError(
            "Give a compressive strength as specified_mpa or early_mpa, and not in requirements."
        )
    check_names(requirements, list_responses(mixes), "the responses that requirements can bound")
    slump_mm = specification.slump_mm
    if SLUMP in requirements:
        low, high = requirements.pop(SLUMP)
        slump_mm = [low or 0, SLUMP_CONE_HEIGHT_MM if high is None else high]
    elif not slump_mm and can_model(mixes, SLUMP):
        median_mm = float(drop_repeated_measurements(mixes, SLUMP).slump_mm.median())
        slump_mm = [min(DEFAULT_MIN_SLUMP_MM, median_mm), SLUMP_CONE_HEIGHT_MM]
    direction, _, name = specification.objective.strip().partition(" ")
    objective = f"{direction.lower()} {resolve_header(mixes, name.strip(), 'objective')}".strip()
    return replace(
        specification,
        bounds=bounds or None,
        requirements=requirements or None,
        slump_mm=slump_mm,
        objective=objective,
    )


def list_responses(mixes: pd.DataFrame) -> list[str]:
    """Return the numeric responses of `mixes`, other than the compressive strength."""
    roles = dict.fromkeys(get_columns_with_role("measured"), "response") | Provenance.from_table(mixes).roles
    return [name for name in mixes.select_dtypes("number") if roles.get(name) == "response"]


def can_model(mixes: pd.DataFrame, response: str) -> bool:
    """Return whether `response` varies, and was measured on enough mixes to calibrate a model."""
    if response not in mixes or mixes[response].nunique() < 2:
        return False
    return get_mix_ids(mixes[mixes[response].notna()]).nunique() >= CALIBRATION_FOLD_COUNT


def _parse_objective(space: DesignSpace, responses: list[str]) -> tuple[Objective, str]:
    """Return the objective, and a sentence if the CO₂ cannot be computed."""
    specification = space.specification
    tested_mixes = space.add_context(space.tested_mixes[space.variables])
    note = ""
    if not space.has_masses:
        note = "The CO₂ cannot be computed, because the data do not give the whole binder in kg/m³."
    elif missing_items := specification.find_missing_factors(tested_mixes[space.variables]):
        note = (
            f"The CO₂ cannot be computed, because co2_factors lacks {join_with_and(missing_items)}. "
            "Give each in kg of CO₂ for a unit of its column, or 0 for an input that is no ingredient."
        )
    direction, _, name = specification.objective.partition(" ")
    if direction == "co2" and not name:
        return (
            (MAX_STRENGTH, f"{note} The design maximises the strength instead.")
            if note
            else (Objective("co2_kg"), "")
        )
    if direction == "cost" and not name:
        if not (specification.prices and space.has_masses):
            raise InputError('objective = "cost" requires prices, and the masses in kg/m³.')
        return Objective("cost"), note
    if direction not in ("min", "max") or not name:
        raise InputError(
            'objective must be "co2", "cost", "max strength", or "max" or "min" and a header, '
            f"not {specification.objective!r}."
        )
    sign = 1 if direction == "min" else -1
    name = TARGET if name.lower() == "strength" else name
    check_names([name], [TARGET, *responses, *space.constraints.low], "the columns that objective can name")
    is_response = name in (TARGET, *responses)
    return Objective(get_prediction_column(name), sign, name) if is_response else Objective(name, sign), note


class DesignProblem:
    """The design space, the objective, and a model for each response that they or the requirements name.

    :param tested_mixes: The training rows.
    :param specification: The result of :func:`resolve_specification`.
    :param model: The fitted compressive strength model. Its ``random_state`` seeds the other models.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=30), model)
    >>> problem.objective.label
    'lowest CO₂'
    """

    def __init__(
        self, tested_mixes: pd.DataFrame, specification: MixSpecification, model: StrengthModel
    ) -> None:
        self.specification = specification
        self.space = DesignSpace(tested_mixes, specification)
        #: `note` says why the CO₂ or the cost cannot be computed, or is empty.
        self.objective, self.note = _parse_objective(self.space, list_responses(tested_mixes))
        self.has_co2 = not self.note
        unpriced_names = specification.find_unpriced_ingredients(
            self.space.tested_mixes[self.space.variables]
        )
        if unpriced_names and self.objective.column != "cost":
            self.specification = replace(specification, prices=None)
            cost_note = f"The cost cannot be computed, because prices lacks {join_with_and(unpriced_names)}."
            self.note = f"{self.note} {cost_note}".strip()
        #: The `[min, max]` of each response that is bounded and has a model.
        self.ranges: dict[str, Sequence[float | None]] = dict(specification.requirements or {})
        if specification.slump_mm and can_model(tested_mixes, SLUMP):
            self.ranges[SLUMP] = specification.slump_mm
        self.models = {TARGET: model}
        for response in dict.fromkeys([*self.ranges, self.objective.response or TARGET]):
            if response not in self.models:
                self.models[response] = self._fit_model(tested_mixes, response, model.random_state)

    @staticmethod
    def _fit_model(tested_mixes: pd.DataFrame, response: str, seed: int) -> StrengthModel:
        if not can_model(tested_mixes, response):
            raise InputError(
                f"A design for {response} needs differing results of it for {CALIBRATION_FOLD_COUNT} mixes."
            )
        results = drop_repeated_measurements(tested_mixes, response)
        return StrengthModel(target=response, random_state=seed).fit(results, results[response])

    def forecast(self, response: str, mixes: pd.DataFrame, min_value: ArrayLike) -> pd.DataFrame:
        """Predict a response of candidates.

        :param response: A key of ``models``.
        :param mixes: The candidates.
        :param min_value: The value to reach: one, or one per mix.
        :returns: The result of ``StrengthModel.forecast``, whose probability allows for their selection.
        """
        return self.models[response].forecast(mixes, reach_mpa=min_value, extrapolate=True, selected=True)

    def _predict_strengths(self, mixes: pd.DataFrame) -> pd.DataFrame:
        specification = self.specification
        required_mpa = specification.required_mpa
        predictions = self.forecast(TARGET, mixes, required_mpa).assign(required_mpa=required_mpa)
        if specification.early_mpa and specification.early_days >= self.models[TARGET].ages_.min():
            forecast = self.forecast(
                TARGET, mixes.assign(age_days=specification.early_days), specification.early_mpa
            )
            predictions["predicted_early_mpa"] = forecast.predicted_mpa
            predictions["early_chance"] = forecast.probability
        return predictions

    def _predict_response(self, mixes: pd.DataFrame, response: str) -> pd.DataFrame:
        """Return the prediction and, if `response` is bounded, the probability that a result is in range."""
        low, high = self.ranges.get(response, (None, None))
        forecast = self.forecast(response, mixes, -np.inf if low is None else low)
        predictions = pd.DataFrame({get_prediction_column(response): forecast.predicted})
        if high is not None:
            excess = self.models[response].forecast(mixes, reach_mpa=high, extrapolate=True)
            forecast["probability"] = (forecast.probability - excess.probability).clip(lower=0)
        if response in self.ranges:
            predictions[get_probability_column(response)] = forecast.probability
        return predictions

    def evaluate_mixes(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Add each mix's predictions, probabilities, footprint and distance from the nearest tested mix.

        :param mixes: The candidates, as ``DesignSpace.add_context`` returns them.
        :returns: ``mixes`` with those columns. ``whole_chance`` is the product of the probabilities.
        """
        predictions = [
            self._predict_response(mixes, response) for response in self.models if response != TARGET
        ]
        footprint = self.specification.compute_footprint(mixes[self.space.variables])
        footprint = footprint if self.has_co2 else footprint.drop(columns="co2_kg")
        candidates = mixes.join([self._predict_strengths(mixes), *predictions, footprint])
        probabilities = candidates.filter(
            ["probability", "early_chance", *map(get_probability_column, self.ranges)]
        )
        return candidates.assign(
            whole_chance=probabilities.prod(axis=1), distance=self.space.domain.compute_distance(mixes)
        )

    def check_constraints(self, candidates: pd.DataFrame) -> pd.DataFrame:
        """Test each candidate against the requirements, the moisture correction and the applicability domain.

        The early strength constraint is never satisfied if ``early_days`` is below the youngest tested age.

        :param candidates: The candidates, as :meth:`evaluate_mixes` returns them.
        :returns: One boolean column for each applicable constraint, True where a candidate satisfies it.
        """
        specification = self.specification
        checks = {STRENGTH_CONSTRAINT: candidates.probability >= specification.probability}
        if specification.early_mpa:
            early_probability = candidates.reindex(columns=["early_chance"]).early_chance
            checks[EARLY_STRENGTH_CONSTRAINT] = early_probability >= specification.probability
        for response in self.ranges:
            is_met = candidates[get_probability_column(response)] >= specification.probability
            if response == SLUMP and specification.slump_mm:  # a slump is too scattered for that probability
                low, high = specification.slump_mm
                margin_mm = min(MAX_SLUMP_MARGIN_MM, (high - low) / 4)
                is_met = candidates.predicted_slump_mm.between(low + margin_mm, high - margin_mm)
            checks[f"the {get_display_name(response)} range"] = is_met
        moisture_kg = compute_moisture_kg(
            candidates, specification.coarse_moisture_pct, specification.fine_moisture_pct
        )
        checks[MOISTURE_CONSTRAINT] = moisture_kg <= compute_adjustable_water_kg(
            candidates[self.space.variables]
        )
        checks[DOMAIN_CONSTRAINT] = self.space.is_within_domain(candidates)
        return pd.DataFrame(checks)
