"""Linear relations that hold in every mix of a study, such as a constant binder total or activator ratio."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

#: An input is collinear if regression on the earlier inputs leaves at most this fraction of its variance.
MAX_RESIDUAL_VARIANCE_FRACTION = 0.005
#: With under three residual degrees of freedom, a close fit is no evidence, and only an exact one counts.
MIN_RESIDUAL_DEGREES_OF_FREEDOM = 3
EXACT_RESIDUAL_VARIANCE_FRACTION = 1e-6
#: An input takes part in a relation if it explains more than this fraction of the variance.
MAX_DROPPED_VARIANCE_FRACTION = 0.001
#: With more inputs than this, a wide table has close fits by chance.
MAX_RELATION_INPUT_COUNT = 20
#: A column is constant if its range is at most this fraction of its largest magnitude, as from rounding.
MAX_CONSTANT_RELATIVE_RANGE = 0.01


def get_varying_mask(X: pd.DataFrame) -> pd.Series:
    """Return, for each numeric column of `X`, whether it varies by more than rounding."""
    return X.max() - X.min() > MAX_CONSTANT_RELATIVE_RANGE * X.abs().max()


def _fit_relation(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return the coefficients of the fewest columns of `x` that determine `y`, or None. All are z-scores.

    Backward elimination finds a short relation, for which even a small study gives evidence.
    """

    def fit_columns(indices: list[int]) -> tuple[float, list[int], np.ndarray]:
        coefficients = np.zeros(x.shape[1])
        coefficients[indices] = np.linalg.lstsq(x[:, indices], y)[0]
        return float(np.mean((y - x @ coefficients) ** 2)), indices, coefficients

    *_, coefficients = fit_columns(list(range(x.shape[1])))
    candidates = np.argsort(np.abs(coefficients))[-MAX_RELATION_INPUT_COUNT:]
    residual_variance, indices, coefficients = fit_columns(sorted(candidates))
    if residual_variance > MAX_RESIDUAL_VARIANCE_FRACTION:
        return None
    for index in candidates:
        reduced_fit = fit_columns([other for other in indices if other != index])
        if reduced_fit[0] <= min(
            MAX_RESIDUAL_VARIANCE_FRACTION, residual_variance + MAX_DROPPED_VARIANCE_FRACTION
        ):
            residual_variance, indices, coefficients = reduced_fit
    degrees_of_freedom = len(y) - len(indices) - 1
    is_exact = degrees_of_freedom > 0 and residual_variance <= EXACT_RESIDUAL_VARIANCE_FRACTION
    return coefficients if is_exact or degrees_of_freedom >= MIN_RESIDUAL_DEGREES_OF_FREEDOM else None


def find_linear_relations(X: pd.DataFrame) -> pd.DataFrame:
    """Regress each column of `X` that is collinear with earlier columns on those that are not.

    :param X: Numeric columns. Those that are constant or have a blank are ignored.
    :returns: One row of coefficients for each collinear column. The deviations from their means of the
        columns of `X`, times a row's coefficients, sum to the collinear column's deviation.

    >>> import pandas as pd
    >>> from gpc_nb.data import find_linear_relations
    >>> X = pd.DataFrame({"slag_kg": [0, 100, 200], "fly_ash_kg": [400, 300, 200]})
    >>> find_linear_relations(X).round(2).to_dict("index")
    {'fly_ash_kg': {'slag_kg': -1.0, 'fly_ash_kg': 0.0}}
    """
    X = X.loc[:, get_varying_mask(X) & X.notna().all()]
    rows = X.drop_duplicates().astype(float)
    sds = rows.std(ddof=0).replace(0, 1)
    z_scores = (rows - rows.mean()) / sds
    independent_names: list[str] = []
    relations = {}
    for name, values in z_scores.items():
        coefficients = _fit_relation(z_scores[independent_names].to_numpy(), values.to_numpy())
        if coefficients is None:
            independent_names.append(str(name))
        else:
            relations[name] = pd.Series(coefficients, independent_names) * sds[str(name)] / sds
    return pd.DataFrame(relations, X.columns, dtype=float).T.fillna(0)


def complete_mix(X: pd.DataFrame, start: pd.Series, given_values: Mapping[str, float]) -> pd.Series:
    """Set `given_values` in the mix `start`, and adjust the other inputs to keep the relations of `X`.

    The adjustment is the smallest in SDs. An input that is non-negative in `X` stays so.
    """
    mix = pd.Series(start.to_dict() | dict(given_values), dtype=float)
    relations = find_linear_relations(X)
    X = X[relations.columns]
    equations = relations - pd.DataFrame(np.eye(X.shape[1]), X.columns, X.columns).loc[relations.index]
    free_names = [name for name in X if name not in given_values]
    violations = equations.to_numpy() @ (mix[X.columns] - X.mean()).to_numpy()
    sds = X[free_names].std()
    mix[free_names] -= np.linalg.lstsq(equations[free_names] * sds, violations)[0] * sds
    mix[free_names] = mix[free_names].clip(lower=np.where(X[free_names].min() >= 0, 0, -np.inf))
    return mix
