"""The sentences that state chapter 12's models, SHAP values and equation."""

from typing import Any

import pandas as pd

from gpc_nb.data.labels import get_display_name
from gpc_nb.evaluation.cross_validation import CrossValidationResult
from gpc_nb.report.methods import describe_selected_hyperparameters
from gpc_nb.text import join_with_and


def describe_explanation(test_scores: pd.DataFrame, model: str, is_significant: bool, unit: str) -> str:
    """State the selected model, or that none is selected.

    :param test_scores: The pooled test scores by model, with the model ``Mean``.
    :param model: The model with the lowest RMSE.
    :param is_significant: Whether it is significantly better than the mean baseline.
    :param unit: The target's unit.
    :returns: One sentence.

    >>> scores = pd.DataFrame({"rmse": [9, 3], "r2": [0, 0.89]}, ["Mean", "Ridge"])
    >>> describe_explanation(scores, "Ridge", True, " MPa")
    "Ridge has the lowest test RMSE, 3.00 MPa against the mean baseline's 9.00, with an R² of 0.89."
    """
    baseline = f"the mean baseline's {test_scores.rmse['Mean']:.2f}"
    if not is_significant:
        return (
            "No model is selected: the best one would need both a positive R² and a significantly lower RMSE "
            f"than {baseline}{unit} (corrected paired t-test)."
        )
    return (
        f"{model} has the lowest test RMSE, {test_scores.rmse[model]:.2f}{unit} against {baseline}, "
        f"with an R² of {test_scores.r2[model]:.2f}."
    )


def describe_shap_ranking(importance: pd.Series, is_significant: bool) -> str:
    """State the inputs on which the explained model depends most.

    :param importance: The mean absolute SHAP values, in decreasing order.
    :param is_significant: Whether the model is significantly better than the mean baseline.
    :returns: Up to three inputs that have at least a tenth of the first's value, or a warning.

    >>> describe_shap_ranking(pd.Series({"age_days": 5, "slag_pct": 2, "binder_kg": 0.1}), True)
    'By SHAP, the predictions depend most on age and slag content.'
    """
    if not is_significant:
        return (
            "The model is not significantly better than the mean baseline, so its SHAP values may be noise."
        )
    names = importance.index[importance >= importance.max() / 10][:3]
    return f"By SHAP, the predictions depend most on {join_with_and(map(get_display_name, names))}."


def describe_equation(test_scores: pd.DataFrame, term_count: int, unit: str) -> str:
    """State the equation's test RMSE beside the mean baseline's.

    :param test_scores: The pooled test scores of the models ``Equation`` and ``Mean``.
    :param term_count: The number of the equation's terms, besides its constant.
    :param unit: The target's unit.
    :returns: One sentence.

    >>> describe_equation(pd.DataFrame({"rmse": [9, 8], "r2": -0.1}, ["Equation", "Mean"]), 2, " MPa")
    "The equation's test RMSE is 9.00 MPa, against the mean baseline's 8.00, so it has no predictive skill."
    """
    has_skill = term_count and test_scores.r2["Equation"] > 0
    return (
        f"The equation's test RMSE is {test_scores.rmse['Equation']:.2f}{unit}, against the mean baseline's "
        f"{test_scores.rmse['Mean']:.2f}{'' if has_skill else ', so it has no predictive skill'}."
    )


def describe_explanation_method(
    fits: CrossValidationResult, explained_model: Any, has_design_terms: bool, equation_fold_count: int
) -> str:
    """Describe chapter 12's analysis for a methods section.

    :param fits: The cross-validation of the compared models.
    :param explained_model: The fitted model whose SHAP values were computed, or None.
    :param has_design_terms: Whether the experimental design set the equation's terms.
    :param equation_fold_count: The number of folds in which the equation was tested.
    :returns: A paragraph.

    >>> from gpc_nb import SCGNet, load_mixes, select
    >>> from gpc_nb.evaluation import fit_splits, make_row_folds
    >>> data = select(load_mixes("demo"), ["naoh_molarity"], age_days=7)
    >>> fits = fit_splits({"SCG net": SCGNet(epochs=2)}, data, make_row_folds(263, 2, seed=0), seed=0)
    >>> "modelled from NaOH concentration." in describe_explanation_method(fits, None, True, 2)
    True
    """
    data = fits.training_data
    sentences = [
        data.selection_summary,
        f"The {get_display_name(str(data.y.name))} was modelled from "
        f"{join_with_and(map(get_display_name, data.X))}.",
        f"The models were compared by {len(fits.splits)}-fold cross-validation, with all the results of a "
        "mix in one fold, and are summarised in a Taylor diagram (Taylor, 2001). Any scaling and tuning used "
        "only the training rows of each fold. The model with the lowest RMSE was tested against the mean "
        "baseline by the corrected paired t-test of Nadeau and Bengio (2003).",
    ]
    if explained_model is not None:
        sentences += [
            "It was fitted again to all the rows, and explained by SHAP values (Lundberg and Lee, 2017).",
            describe_selected_hyperparameters(explained_model),
        ]
    selection = (
        "set by the experimental design"
        if has_design_terms
        else "added stepwise by the extended Bayesian information criterion (Chen and Chen, 2008)"
    )
    sentences.append(
        f"A polynomial of at most the second degree was fitted to the means of replicates, with its terms "
        f"{selection}, and tested in {equation_fold_count} folds of mixes."
    )
    return " ".join(filter(None, sentences))
