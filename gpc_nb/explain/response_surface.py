"""Response surfaces: polynomials up to degree two in the data's units, and their analysis of variance."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, combinations, combinations_with_replacement
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from gpc_nb.data.labels import get_axis_label, get_display_name
from gpc_nb.data.selection import TrainingData
from gpc_nb.models.base import FloatArray

#: The names of the inputs that a term multiplies: one (linear), or two (a square or an interaction).
type PolynomialTerm = tuple[str, ...]
#: Limits the equation to a length that people can read and type.
MAX_TERM_COUNT = 12
#: The minimum by which the number of mixes exceeds the number of coefficients.
MIN_RESIDUAL_DEGREES_OF_FREEDOM = 3
# A study with more factors, or with more levels of one factor, is not treated as a designed experiment.
MAX_FACTOR_COUNT = 5
MAX_LEVEL_COUNT = 7
STANDARD_AGE_DAYS = 28


def _build_design_matrix(X: pd.DataFrame, terms: Sequence[PolynomialTerm]) -> FloatArray:
    """Return an intercept column and one column per term. `age_days` is log-transformed."""
    inputs = {
        name: np.log(values) if name == "age_days" else values
        for name, values in zip(X, X.to_numpy(float).T, strict=True)
    }
    return np.column_stack(
        [np.ones(len(X)), *(np.prod([inputs[name] for name in term], axis=0) for term in terms)]
    )


def _fit_coefficients(design_matrix: FloatArray, y: FloatArray) -> FloatArray:
    """Return the ordinary least-squares coefficients."""
    # Scaling improves the conditioning: a squared mass is many orders of magnitude larger than a ratio.
    scale = np.abs(design_matrix).max(axis=0).clip(min=1e-12)
    return np.linalg.lstsq(design_matrix / scale, y, rcond=1e-10)[0] / scale


def compute_mix_means(X: pd.DataFrame, y: ArrayLike) -> tuple[pd.DataFrame, FloatArray]:
    """Return the inputs and the mean of `y` for each set of replicates: rows with equal index and inputs."""
    means = pd.Series(np.asarray(y, float)).groupby([X.index, *X.to_numpy().T], sort=False).mean()
    inputs = pd.DataFrame([key[1:] for key in means.index], means.index.get_level_values(0), X.columns)
    return inputs, means.to_numpy()


def round_to_levels(values: pd.Series) -> pd.Series:
    """Recover a factor's nominal levels: replace `values` by their means in bins of 1/20 of the range.

    Masses are rounded to 0.1 kg, so their ratios differ slightly within one level.
    """
    step = (values.max() - values.min()) / 20 or 1
    return values.groupby(((values - values.min()) / step).round().to_numpy()).transform("mean")


def choose_design_terms(X: pd.DataFrame) -> list[PolynomialTerm] | None:
    """Choose the fullest polynomial that a designed experiment can estimate.

    The candidates are, in order: full quadratic, linear with squares, linear with interactions, and linear.

    :param X: The inputs, with one column per factor.
    :returns: The terms, or None if ``X`` is not a designed experiment or supports no candidate.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": [1, 1, 1, 2, 2, 2, 3, 3, 3], "b": [8, 10, 12] * 3})
    >>> choose_design_terms(X)
    [('a',), ('b',), ('a', 'a'), ('b', 'b'), ('a', 'b')]
    """
    level_counts = X.apply(round_to_levels).nunique()
    if len(level_counts) > MAX_FACTOR_COUNT or level_counts.max() > MAX_LEVEL_COUNT:
        return None
    linear: list[PolynomialTerm] = [(name,) for name in X]
    squares: list[PolynomialTerm] = [(name, name) for name in X if level_counts[name] > 2]
    interactions: list[PolynomialTerm] = list(combinations(X.columns, 2))
    runs = X.apply(round_to_levels).drop_duplicates()
    for terms in ([*linear, *squares, *interactions], [*linear, *squares], [*linear, *interactions], linear):
        design_matrix = _build_design_matrix((runs - runs.mean()) / runs.std(), terms)
        coefficient_count = design_matrix.shape[1]
        min_run_count = coefficient_count + MIN_RESIDUAL_DEGREES_OF_FREEDOM
        if (
            len(runs) >= min_run_count
            and np.linalg.matrix_rank(design_matrix, rtol=0.01) == coefficient_count
        ):
            return terms
    return None


def _select_terms(X: pd.DataFrame, y: FloatArray) -> list[PolynomialTerm]:
    """Select terms by forward selection on the extended BIC. A product is added with its linear terms."""
    mix_count = X.index.nunique()
    candidates: list[PolynomialTerm] = [
        *((name,) for name in X),
        *combinations_with_replacement(X.columns, 2),
    ]
    candidate_matrix = _build_design_matrix(X, candidates)
    column_indices = {term: index + 1 for index, term in enumerate(candidates)}

    # The penalty grows with the number of candidates, to allow for multiple comparisons.
    penalty = np.log(mix_count * len(candidates))

    def compute_extended_bic(terms: list[PolynomialTerm]) -> float:
        design_matrix = candidate_matrix[:, [0, *(column_indices[term] for term in terms)]]
        mse = np.mean((y - design_matrix @ _fit_coefficients(design_matrix, y)) ** 2)
        return mix_count * np.log(mse + 1e-12 * (y.var() or 1)) + penalty * len(terms)

    terms: list[PolynomialTerm] = []
    max_term_count = min(MAX_TERM_COUNT, (mix_count - MIN_RESIDUAL_DEGREES_OF_FREEDOM) // 2)
    while True:
        extensions = [list(dict.fromkeys([*terms, *((name,) for name in term), term])) for term in candidates]
        extensions = [extension for extension in extensions if len(terms) < len(extension) <= max_term_count]
        best_terms = min([terms, *extensions], key=compute_extended_bic)
        if best_terms is terms:
            return sorted(terms, key=column_indices.__getitem__)
        terms = best_terms


class ResponseSurface(RegressorMixin, BaseEstimator):
    """A polynomial fitted by least squares to the means of replicates. ``age_days`` is log-transformed.

    :param terms: The terms, each a tuple of one or two column names. By default, they are chosen from the
        training rows by forward selection on the extended BIC.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"naoh_molarity": [8, 9, 10, 11, 12, 13, 14]})
    >>> ResponseSurface().fit(X, 5 + 3 * X.naoh_molarity).format_equation()
    '5 + 3·x1'
    """

    def __init__(self, terms: Sequence[PolynomialTerm] | None = None) -> None:
        self.terms = terms

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Select the terms if ``terms`` is None, and fit their coefficients.

        :param X: The inputs, indexed by mix ID.
        :param y: The measured value for each row of ``X``.
        :returns: The fitted estimator.
        """
        inputs, means = compute_mix_means(X, y)
        self.terms_ = _select_terms(inputs, means) if self.terms is None else list(self.terms)
        self.coefficients_ = _fit_coefficients(_build_design_matrix(inputs, self.terms_), means)
        self.inputs_ = [name for name in X if (name,) in self.terms_]
        self.symbols_ = {name: f"x{index + 1}" for index, name in enumerate(self.inputs_)}
        return self

    def predict(self, X: pd.DataFrame) -> FloatArray:
        """Evaluate the polynomial.

        :param X: The inputs.
        :returns: One prediction per row.
        """
        return _build_design_matrix(X, self.terms_) @ self.coefficients_

    def format_term(self, term: PolynomialTerm) -> str:
        """Format a term with the symbols of ``symbols_``.

        :param term: One of ``terms_``.
        :returns: Text such as ``x1·x2``.
        """
        factors = [
            f"ln({self.symbols_[name]})" if name == "age_days" else self.symbols_[name] for name in term
        ]
        return f"{factors[0]}²" if len(set(term)) < len(term) else "·".join(factors)

    def format_equation(self) -> str:
        """Format the polynomial. Coefficients have six significant digits, as large terms can nearly cancel.

        :returns: The right-hand side of the equation.
        """
        intercept, *coefficients = self.coefficients_
        signed_terms = [
            f"{coefficient:+.6g}·{self.format_term(term)}"
            for coefficient, term in zip(coefficients, self.terms_, strict=True)
        ]
        spaced_terms = [f"{text[0].replace('-', '−')} {text[1:]}" for text in signed_terms]
        return " ".join([f"{intercept:.6g}".replace("-", "−", int(intercept < 0)), *spaced_terms])

    def format_latex(self) -> str:
        """Format the equation as LaTeX mathematics, with the digits of :meth:`format_equation`.

        :returns: An ``array`` environment with up to four terms in a line.
        """
        terms = re.split(r" (?=[+−] )", self.format_equation())
        text = r" \\ ".join(" ".join(line) for line in batched(terms, 4, strict=False))
        text = re.sub(r"e([+-]\d+)", lambda match: rf" \times 10^{{{int(match[1])}}}", text)
        text = re.sub(r"x(\d+)", r"x_{\1}", text).replace("ln", r"\ln")
        text = text.translate(str.maketrans({"−": "-", "·": r"\,", "²": "^2"}))
        return rf"\begin{{array}}{{r}} y = {text} \end{{array}}"

    def tabulate_terms(self) -> pd.DataFrame:
        """Tabulate the terms and their coefficients.

        :returns: The columns ``term`` and ``coefficient``, with the intercept in the first row.
        """
        return pd.DataFrame(
            {"term": ["constant", *map(self.format_term, self.terms_)], "coefficient": self.coefficients_}
        )

    def tabulate_ranges(self, X: pd.DataFrame) -> pd.DataFrame:
        """Tabulate each symbol, its input, and the range over which the polynomial was fitted.

        :param X: The training inputs.
        :returns: The columns ``symbol``, ``input``, ``min`` and ``max``.
        """
        rows = [
            (self.symbols_[name], get_axis_label(name), X[name].min(), X[name].max()) for name in self.inputs_
        ]
        return pd.DataFrame(rows, columns=["symbol", "input", "min", "max"])


def select_single_age(training_data: TrainingData) -> TrainingData:
    """Select the age with the most tested mixes, because the results of one mix are not independent.

    Ties go to the age nearest to 28 days. All rows are retained if age is not an input, or is the only one.

    :param training_data: The result of :func:`select_explanation_data`.
    :returns: The rows of that age, without the inputs that have become constant. Its ``selection_summary``
        names the age, and is empty if no age was selected.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.explain import select_explanation_data
    >>> select_single_age(select_explanation_data(load_mixes("demo"))).selection_summary
    'The equation is fitted to the results at 7 days.'
    """
    if "age_days" not in training_data.X or training_data.X.shape[1] == 1:
        return replace(training_data, selection_summary="")
    ages = training_data.X.age_days
    mix_counts = ages.reset_index().groupby("age_days").mix.nunique()
    modal_ages = mix_counts.index[mix_counts == mix_counts.max()]
    selected_age = min(modal_ages, key=lambda age: abs(age - STANDARD_AGE_DAYS))
    row_mask = (ages == selected_age).to_numpy()
    X = training_data.X[row_mask].drop(columns="age_days")
    return replace(
        training_data,
        X=X.loc[:, X.nunique() > 1],
        y=training_data.y[row_mask],
        mixes=training_data.mixes[row_mask],
        selection_summary=f"The equation is fitted to the results at {selected_age:g} days.",
    )


def compute_anova(surface: ResponseSurface, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Test each term of a response surface, adjusted for all the others, on the means of replicates.

    Inputs are coded from -1 to 1, so that a linear term is the slope at the centre of the design.

    :param surface: A fitted response surface.
    :param X: The inputs, indexed by mix ID.
    :param y: The measured value for each row of ``X``.
    :returns: The analysis of variance table, with one row per term and a last row for the residual.

    >>> import pandas as pd
    >>> from gpc_nb.explain import ResponseSurface
    >>> X = pd.DataFrame({"naoh_molarity": [8, 10, 12, 14, 16]})
    >>> y = pd.Series([30, 33, 39, 41, 47])
    >>> surface = ResponseSurface([("naoh_molarity",)]).fit(X, y)
    >>> compute_anova(surface, X, y)["sum of squares"].round(1).tolist()
    [176.4, 3.6]
    """
    inputs, means = compute_mix_means(X, y)
    coded_inputs = 2 * (inputs - inputs.min()) / (inputs.max() - inputs.min()) - 1
    terms = {f"t{index}": term for index, term in enumerate(surface.terms_)}
    term_values = {key: np.prod([coded_inputs[name] for name in term], axis=0) for key, term in terms.items()}
    table = anova_lm(ols(f"y ~ {' + '.join(terms)}", pd.DataFrame(term_values).assign(y=means)).fit(), typ=2)

    def describe_term(term: PolynomialTerm) -> str:
        return (
            f"{get_display_name(term[0])}, squared"
            if len(set(term)) < len(term)
            else " × ".join(map(get_display_name, term))
        )

    columns = {
        "term": [*map(describe_term, surface.terms_), "residual"],
        "sum of squares": table.sum_sq,
        "degrees of freedom": table.df,
        "mean square": table.sum_sq / table.df,
        "F": table.F,
        "p_value": table["PR(>F)"],
    }
    return pd.DataFrame(columns).reset_index(drop=True)
