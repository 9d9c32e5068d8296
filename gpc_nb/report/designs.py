"""The sentences that state a design's basis, its recommendation and its simulation."""

import pandas as pd

from gpc_nb.data.labels import get_display_name, get_unit_suffix
from gpc_nb.data.schema import TARGET
from gpc_nb.design.problem import MAX_STRENGTH, DesignProblem
from gpc_nb.design.sequential_learning import HEURISTIC_STRATEGY, UCB_STRATEGY
from gpc_nb.design.space import DesignSpace
from gpc_nb.report.batch_sheets import describe_specification
from gpc_nb.text import join_with_and


def describe_design_space(space: DesignSpace) -> str:
    """State what a design varies and what it keeps.

    :param space: The design space.
    :returns: The factors, the dependent inputs, and the yield if it is known.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.design import DesignSpace, MixSpecification
    >>> describe_design_space(DesignSpace(load_mixes("demo"), MixSpecification(required_mpa=30)))[:64]
    'The data are treated as a compilation. The design varies fly ash'
    """
    categories = [name for name, levels in space.levels.items() if len(levels) > 1]
    sentences = [
        f"The data are treated as a {'single study' if space.is_study else 'compilation'}.",
        f"The design varies {join_with_and(map(get_display_name, [*space.factors, *categories]))}.",
    ]
    if len(space.relations):
        names = join_with_and(map(get_display_name, space.relations.index))
        sentences.append(f"As in every tested mix, those determine the {names}.")
    if space.is_study and space.has_volumes:
        sentences.append(
            f"By their specific gravities, the study's masses for a cubic metre make about "
            f"{space.yield_litres:.0f} litres. The design keeps that yield."
        )
    return " ".join(sentences)


def describe_recommendation(problem: DesignProblem, mix: pd.Series, source_description: str) -> str:
    """State the objective, the strength and the probability of the first recommended mix.

    :param problem: The design problem.
    :param mix: The first row of ``recommend_mixes``.
    :param source_description: A noun phrase for the fly ash source.
    :returns: One sentence.

    >>> from types import SimpleNamespace
    >>> import pandas as pd
    >>> from gpc_nb.design.problem import Objective
    >>> mix = pd.Series({"co2_kg": 120, "predicted_mpa": 44, "probability": 0.8, "required_mpa": 40})
    >>> describe_recommendation(SimpleNamespace(objective=Objective("co2_kg")), mix, "ash A")[:53]
    'For ash A, the mix with the lowest CO₂, at 120 kg/m³,'
    """
    objective = problem.objective
    unit = (
        " kg/m³" if objective.column == "co2_kg" else get_unit_suffix(objective.response or objective.column)
    )
    value = f"{float(f'{mix[objective.column]:.3g}'):g}{unit}"
    value_phrase = "" if objective == MAX_STRENGTH else f", at {value},"
    probability = f"{mix.probability:.0%}" if mix.probability <= 0.99 else "over 99%"
    return (
        f"For {source_description}, the mix with the {objective.label}{value_phrase} that meets the "
        f"specification has a predicted compressive strength of {mix.predicted_mpa:.1f} MPa, with a "
        f"probability of {probability} of reaching the required {mix.required_mpa:.1f} MPa."
    )


def describe_design_basis(problem: DesignProblem, specimen_factor: float, source_description: str) -> str:
    """State the specification and the assumptions of a design.

    :param problem: The design problem.
    :param specimen_factor: The factor by which the code's strengths were converted to the tested specimens.
    :param source_description: A noun phrase for the fly ash source.
    :returns: A paragraph.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import MixSpecification
    >>> mixes = load_mixes("demo").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> specification = MixSpecification(required_mpa=30, age_days=7)
    >>> problem = DesignProblem(mixes, specification, model)
    >>> "The design is for ash A." in describe_design_basis(problem, 1, "ash A")
    True
    """
    specification = problem.specification
    sentences = [describe_specification(specification)]
    if problem.models[TARGET].cylinder_factor_ == 1:
        sentences.append(
            f"The data state no specimen type, so they are taken to be for {specification.specimen}s."
        )
    if specimen_factor != 1:
        sentences.append(
            "The code specifies the other specimen type, "
            f"so its strengths are multiplied by {specimen_factor:.2f}."
        )
    sentences.append(f"The design is for {source_description}.")
    if specification.silicate and "sodium_silicate_kg" in problem.space.variables:
        sentences.append(
            f"Unless the data give another, the silicate has {specification.silicate['sio2_pct']:g}% SiO₂ "
            f"and {specification.silicate['na2o_pct']:g}% Na₂O, "
            f"with a specific gravity of {specification.gravities['sodium_silicate_kg']:.2f}."
        )
    return " ".join([*sentences, problem.note]).strip()


def describe_portland_comparison(change_pct: pd.DataFrame) -> str:
    """State how the first mix differs from the user's Portland mix.

    :param change_pct: The change in percent, with one row for each mix and one column for each total.
    :returns: One sentence, or an empty string if there is nothing to compare.

    >>> describe_portland_comparison(pd.DataFrame({"CO₂": [-60], "cost": [5]}, ["Mix 1"]))
    'Compared with your Portland mix, Mix 1 changes the CO₂ by -60% and the cost by +5%.'
    """
    if change_pct.empty:
        return ""
    changes = join_with_and(f"the {name} by {value:+.0f}%" for name, value in change_pct.iloc[0].items())
    return f"Compared with your Portland mix, {change_pct.index[0]} changes {changes}."


def describe_simulation(mean_trial_counts: pd.Series) -> str:
    """State the trials that sequential learning and random choice needed.

    :param mean_trial_counts: The mean number of trials by strategy. It is empty if nothing was simulated.
    :returns: The counts, with the heuristic's if it did at least as well.

    >>> describe_simulation(pd.Series())
    'The simulation of sequential learning needs at least 20 mixes of one age.'
    """
    if mean_trial_counts.empty:
        return "The simulation of sequential learning needs at least 20 mixes of one age."
    ucb_count, heuristic_count, random_count = mean_trial_counts[
        [UCB_STRATEGY, HEURISTIC_STRATEGY, "Random choice"]
    ]
    text = (
        f"In simulation, sequential learning reached a mix in the strongest 5% in {ucb_count:.1f} "
        f"trials on average, and random choice in {random_count:.1f}."
    )
    if heuristic_count <= ucb_count:
        text += f" The heuristic alone did as well or better, with {heuristic_count:.1f}."
    return text
