"""The explorer's designs: the proposed mixes and the Pareto fronts, each mix with its batch sheet."""

from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.labels import format_heading
from gpc_nb.design.optimization import OptimizationResult, find_pareto_front
from gpc_nb.design.problem import STRENGTH_CONSTRAINT
from gpc_nb.report.batch_sheets import BatchSheet

#: A front with more mixes is thinned evenly, so that its points can be told apart.
MAX_FRONT_POINT_COUNT = 12
#: If the rows may not be published, neither is a candidate within this many SDs of one.
MIN_PUBLIC_DISTANCE = 0.1
#: The column that is zero in each restricted front.
RESTRICTED_FRONTS = {"Ambient curing": "curing_time_h", "No slag": "slag_kg"}


def make_design_panel(
    result: OptimizationResult, proposed_mixes: pd.DataFrame, batch_sheet: BatchSheet
) -> dict[str, Any]:
    """List the designs that the explorer offers.

    :param result: The result of ``optimize_mixes``. The fronts meet all its constraints but the strength.
    :param proposed_mixes: The recommended and the trial mixes by label, with ``meets_the_brief``.
    :param batch_sheet: The settings of their batch sheets.
    :returns: The entry ``design`` of the argument of ``Chapter.show_explorer``.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes, propose_trial_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=30), model)
    >>> result = optimize_mixes(problem, seed=0, generation_count=1)
    >>> sheet = BatchSheet(problem.space, 50, 98, "")
    >>> make_design_panel(result, propose_trial_mixes(result, None), sheet)["mixes"][0]["label"]
    'Trial 1'
    """
    space = result.problem.space
    objective = result.trade_offs[0]
    candidates = result.candidates.assign(meets_the_brief=result.constraint_checks.all(axis=1))
    candidates = candidates[result.constraint_checks.drop(columns=STRENGTH_CONSTRAINT).all(axis=1)]
    if not space.domain.imputer.provenance.publishable:
        candidates = candidates[candidates.distance > MIN_PUBLIC_DISTANCE]
    subsets = {"Pareto front": candidates} | {
        label: candidates[candidates[name] == 0]
        for label, name in RESTRICTED_FRONTS.items()
        if name in candidates and candidates[name].any()
    }
    groups = {"Proposed": proposed_mixes}
    for label, subset in subsets.items():
        front = find_pareto_front(subset, [objective]).sort_values(objective.column)
        indices = np.linspace(0, len(front) - 1, min(len(front), MAX_FRONT_POINT_COUNT)).round().astype(int)
        groups[label] = front.iloc[indices].set_axis(
            [f"{label} {index + 1}" for index in range(len(indices))]
        )
    input_names = [*space.domain.imputer.input_columns, "source", "specimen"]
    return {
        "objective": format_heading(objective.column),
        "required": result.problem.specification.required_mpa,
        "mixes": [
            {
                "label": name,
                "group": group,
                "x": mix[objective.column],
                "y": mix.predicted_mpa,
                "probability": mix.probability,
                "passes": bool(mix.meets_the_brief),
                "inputs": mix.filter(input_names).dropna().to_dict(),
                "sheet": batch_sheet.render_html([mix]).decode(),
            }
            for group, mixes in groups.items()
            for name, mix in mixes.iterrows()
        ],
    }
