"""The sentences that state the results of chapters 01 to 08. Each is written from the table beside it."""

from collections.abc import Collection

import pandas as pd

from gpc_nb.data.labels import get_display_name
from gpc_nb.data.validation import compute_replicate_sd
from gpc_nb.evaluation.significance import BETTER, WORSE
from gpc_nb.text import join_with_and

NO_SKILL = "No model typically predicts the test rows better than their own mean does."


def _lacks_skill(scores: pd.DataFrame) -> bool:
    return not scores.groupby("model").r2.median().max() > 0


def describe_replicates(repeated_mixes: pd.DataFrame, unit: str) -> str:
    """State how many rows repeat a mix, and their scatter.

    :param repeated_mixes: A result of ``find_repeated_mixes``.
    :param unit: The target's unit.
    :returns: The counts, and the pooled SD if there are replicates.

    >>> describe_replicates(pd.DataFrame({"kind": [], "sd": [], "results": []}), " MPa")
    'Sets of replicates: 0. Sets of duplicates: 0.'
    """
    text = " ".join(
        f"Sets of {kind}: {(repeated_mixes.kind == kind).sum()}." for kind in ("replicates", "duplicates")
    )
    sd = compute_replicate_sd(repeated_mixes)
    return f"{text} The replicates' pooled SD is {sd:.3g}{unit}." if sd > 0 else text


def describe_ranking(scores: pd.DataFrame, model: str, unit: str) -> str:
    """State the range of the models' RMSE on one split, and the rank of one model.

    :param scores: One row of test scores for each model.
    :param model: The model whose rank is stated.
    :param unit: The target's unit.
    :returns: The ranking, or that no model has a positive R².

    >>> describe_ranking(pd.DataFrame({"model": ["A", "B"], "rmse": [4, 3], "r2": 0.5}), "A", " MPa")
    'B has the lowest test RMSE, 3.00 MPa, and A the highest, 4.00 MPa. A has rank 2 of 2.'
    """
    if _lacks_skill(scores):
        return NO_SKILL
    rmse = scores.set_index("model").rmse
    return (
        f"{rmse.idxmin()} has the lowest test RMSE, {rmse.min():.2f}{unit}, and {rmse.idxmax()} the highest, "
        f"{rmse.max():.2f}{unit}. {model} has rank {rmse.rank(method='min')[model]:.0f} of {len(rmse)}."
    )


def describe_comparisons(tests: pd.DataFrame, scores: pd.DataFrame | None = None) -> str:
    """State the verdicts of the ResNet's comparisons with other models.

    :param tests: A result of ``compare_models``.
    :param scores: The test scores of each fold, to say so if no model has a positive median R².
    :returns: The counts of significant results.

    >>> tests = pd.DataFrame({"rival": ["ANN 1", "DNN 3"], "verdict": ["better", "worse"]})
    >>> describe_comparisons(tests).split(" (")[0]
    'Against ANN 1 and DNN 3, the ResNet is significantly better in 1 of 2 comparisons, and worse in 1'
    """
    rivals = tests.rival.unique()
    text = (
        f"Against {join_with_and(rivals) if len(rivals) <= 3 else f'{len(rivals)} other models'}, the ResNet "
        f"is significantly better in {(tests.verdict == BETTER).sum()} of {len(tests)} comparisons, and "
        f"worse in {(tests.verdict == WORSE).sum()} (corrected t-tests with Holm's adjustment)."
    )
    return f"{text} {NO_SKILL}" if scores is not None and _lacks_skill(scores) else text


def describe_importance(importance_by_seed: pd.DataFrame, scores: pd.DataFrame) -> str:
    """State the two most important inputs, and how often the first ranks first.

    :param importance_by_seed: Relative importance in percent, with one row per seed and one column per input.
    :param scores: The test scores of the networks.
    :returns: The ranking, with a warning if the networks have no positive median R².

    >>> importance = pd.DataFrame({"A": [80, 40], "B": [20, 60]})
    >>> describe_importance(importance, pd.DataFrame({"model": ["ResNet"], "r2": 0.5}))
    'Relative importance is largest for A (60%), then B (40%). The first leads in 1 of 2 seeds.'
    """
    ranking = importance_by_seed.mean().nlargest(2)
    shares = ", then ".join(f"{get_display_name(str(name))} ({pct:.0f}%)" for name, pct in ranking.items())
    lead_count = (importance_by_seed[ranking.index[0]] == importance_by_seed.max(axis=1)).sum()
    text = (
        f"Relative importance is largest for {shares}. "
        f"The first leads in {lead_count} of {len(importance_by_seed)} seeds."
    )
    return f"{text} {NO_SKILL} The values may be noise." if _lacks_skill(scores) else text


def describe_runs(scores: pd.DataFrame) -> str:
    """State each model's median and best R² over random splits.

    :param scores: The test scores of each model and run, with a boolean ``diverged`` column.
    :returns: The scores, the number of diverged runs if any, and a warning if no median is positive.

    >>> scores = pd.DataFrame({"model": "ANFIS", "run": [1, 2, 3], "r2": [0.1, 0.3, 0.8]})
    >>> describe_runs(scores.assign(diverged=False))
    'Over 3 splits, the test R² of ANFIS has a median of 0.30 and a best of 0.80.'
    """
    phrases = [
        f"of {model} has a median of {r2.median():z.2f} and a best of {r2.max():z.2f}"
        for model, r2 in scores.groupby("model", sort=False).r2
    ]
    sentences = [f"Over {scores.run.nunique()} splits, the test R² {', and that '.join(phrases)}."]
    if scores.diverged.any():
        sentences.append(f"Of {len(scores)} runs, {scores.diverged.sum()} diverged.")
    return " ".join([*sentences, NO_SKILL] if _lacks_skill(scores) else sentences)


def describe_ablation(tests: pd.DataFrame, scores: pd.DataFrame, collinear_inputs: Collection[str]) -> str:
    """State which exclusions significantly lower each model's R².

    :param tests: A result of ``run_paired_tests``, indexed by ``model`` and ``excluded``.
    :param scores: The test scores with every input.
    :param collinear_inputs: The inputs that the others determine.
    :returns: One sentence for each model, and one on collinearity.

    >>> tests = pd.DataFrame({"model": ["ANFIS"], "excluded": "water_kg", "verdict": "worse"})
    >>> describe_ablation(tests.set_index(["model", "excluded"]), tests.assign(r2=0.5), [])
    'The R² of ANFIS is significantly lower without water. No input is collinear with the others.'
    """
    sentences = []
    for model, model_tests in tests.reset_index().groupby("model", sort=False):
        names = " or ".join(map(get_display_name, model_tests.excluded[model_tests.verdict == WORSE]))
        sentences.append(
            f"The R² of {model} is significantly lower without {names}."
            if names
            else f"No exclusion significantly lowers the R² of {model}."
        )
    sentences.append(
        f"Constant, or collinear with the others: {join_with_and(map(get_display_name, collinear_inputs))}."
        if len(collinear_inputs)
        else "No input is collinear with the others."
    )
    return " ".join([*sentences, NO_SKILL] if _lacks_skill(scores) else sentences)


def describe_best_model(rmse: pd.DataFrame, ranked_models: list[str], unit: str) -> str:
    """State the lowest RMSE on new mixes, beside the mean baseline's.

    :param rmse: The RMSE by model and validation protocol, with the model ``Mean``.
    :param ranked_models: A result of ``rank_models_above_baseline``.
    :param unit: The target's unit.
    :returns: The first model's RMSE for a new mix and for any new source, or that there is no such model.

    >>> describe_best_model(pd.DataFrame({"new mix": [9, 8]}, ["Mean", "Ridge"]), [], " MPa")
    'On new mixes, no model is significantly better than the mean baseline, whose RMSE is 9.00 MPa.'
    """
    baseline = rmse.loc["Mean"]
    if not ranked_models:
        return (
            "On new mixes, no model is significantly better than the mean baseline, "
            f"whose RMSE is {baseline['new mix']:.2f}{unit}."
        )
    best = rmse.loc[ranked_models[0]]
    text = (
        f"Of the models that are significantly better than the mean baseline on new mixes, {best.name} has "
        f"the lowest RMSE: {best['new mix']:.2f}{unit} against {baseline['new mix']:.2f}."
    )
    if "new source" in rmse:
        text += f" For an unseen source it has {best['new source']:.2f} against {baseline['new source']:.2f}."
    return text


def describe_learning_curves(min_rmse: pd.Series, enough_pct: float, has_skill: bool) -> str:
    """State the smallest number of training mixes whose RMSE is near that with all of them.

    :param min_rmse: The lowest RMSE by the number of training mixes, in increasing order of that number.
    :param enough_pct: The largest excess RMSE, in percent, that counts as near.
    :param has_skill: Whether any model is significantly better than the mean baseline.
    :returns: One sentence.

    >>> describe_learning_curves(pd.Series({10: 9, 20: 5.2, 40: 5}), 10, True)
    'With 20 mixes, the lowest RMSE is at most 10% above that with 40.'
    """
    max_count = min_rmse.index[-1]
    if len(min_rmse) == 1:
        return f"With only {max_count} training mixes, there is no learning curve."
    if not has_skill:
        return "No model is significantly better than the mean baseline, so no number of mixes is sufficient."
    count = min_rmse.index[min_rmse <= (1 + enough_pct / 100) * min_rmse[max_count]][0]
    if count < max_count:
        return f"With {count} mixes, the lowest RMSE is at most {enough_pct:g}% above that with {max_count}."
    return (
        f"With {min_rmse.index[-2]} mixes the RMSE is still over {enough_pct:g}% above that with "
        f"{max_count}, so more mixes may lower it."
    )
