"""Describe models and their hyperparameters for a methods section."""

from collections import defaultdict
from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from gpc_nb.models.base import StackedRegressor
from gpc_nb.text import join_with_and

#: The description or citation of each baseline and preprocessing step, by class name.
_ESTIMATOR_DESCRIPTIONS = {
    "DummyRegressor": "the mean of the training targets",
    "RidgeCV": "ridge regression",
    "GaussianProcess": "a Gaussian process with a Matérn kernel, as in Rasmussen and Williams, 2006",
    "RandomForestRegressor": "a random forest, as in Breiman, 2001",
    "ExtraTreesRegressor": "extremely randomised trees, as in Geurts et al., 2006",
    "XGBRegressor": "gradient-boosted trees, as in Chen and Guestrin, 2016",
    "SVR": "support vector regression",
    "SCGNet": "a logistic network with early stopping, trained as in Møller, 1993",
    "GradientBoostingRegressor": "gradient-boosted trees, as in Friedman, 2001",
    "StandardScaler": "standardised inputs",
    "SimpleImputer": "mean imputation",
}


def _list_steps(model: Any) -> list[Any]:
    if isinstance(model, TransformedTargetRegressor):
        return _list_steps(model.regressor)
    return [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]


def _describe_model(model: Any) -> str:
    if isinstance(model, StackedRegressor):
        return model.describe()
    class_names = [type(step).__name__ for step in _list_steps(model)]
    return ", then ".join(_ESTIMATOR_DESCRIPTIONS.get(name, name) for name in class_names)


def describe_models(models: Mapping[str, Any]) -> str:
    """Describe models for a methods paragraph.

    :param models: The estimators by name. They need not be fitted.
    :returns: The names, each followed by its description. Models with equal descriptions are listed together.

    >>> from sklearn.linear_model import RidgeCV
    >>> from gpc_nb.report import describe_models
    >>> describe_models({"Ridge A": RidgeCV(), "Ridge B": RidgeCV()})
    'Ridge A and Ridge B (ridge regression)'
    """
    names_by_description = defaultdict(list)
    for name, model in models.items():
        names_by_description[_describe_model(model)].append(name)
    return join_with_and(
        f"{join_with_and(names)} ({description})" for description, names in names_by_description.items()
    )


def _format_hyperparameters(values: Mapping[str, Any]) -> str:
    def format_value(value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"{len(value)} values from {value.min():g} to {value.max():g}"
        return ", ".join(map(format_value, value)) if isinstance(value, list | tuple) else str(value)

    return "; ".join(f"{name.rpartition('__')[2]}: {format_value(value)}" for name, value in values.items())


def tabulate_hyperparameters(models: Mapping[str, Any]) -> pd.DataFrame:
    """Tabulate each model's type, its settings that differ from the defaults, and its search grid.

    :param models: The estimators by name. They need not be fitted.
    :returns: The columns ``model``, ``type``, ``fixed`` and ``searched``.

    >>> from sklearn.ensemble import RandomForestRegressor
    >>> from gpc_nb.models import GroupGridSearch
    >>> search = GroupGridSearch(RandomForestRegressor(60), {"max_depth": [3, 6]})
    >>> tabulate_hyperparameters({"Forest": search}).iloc[0].tolist()[2:]
    ['n_estimators: 60', 'max_depth: 3, 6']
    """
    rows = []
    for name, model in models.items():
        grid = getattr(model, "grid", {})
        estimator = model.model if grid else model
        *_, final_step = _list_steps(estimator)
        defaults = {key: value.default for key, value in signature(type(final_step)).parameters.items()}
        fixed = {
            key: value
            for key, value in final_step.get_params(deep=False).items()
            if str(value) not in (str(defaults.get(key)), "nan")
            and key not in ("n_jobs", "objective", "enable_categorical")
        }
        # A searched network has no single size to describe.
        description = _ESTIMATOR_DESCRIPTIONS.get(type(estimator).__name__) or _describe_model(estimator)
        rows.append((name, description, _format_hyperparameters(fixed), _format_hyperparameters(grid)))
    return pd.DataFrame(rows, columns=["model", "type", "fixed", "searched"])


def describe_selected_hyperparameters(model: Any) -> str:
    """Return a sentence on what a fitted grid search selected, or an empty string for any other model."""
    values = getattr(model, "best_params_", {})
    return f"The tuning then selected {_format_hyperparameters(values)}." if values else ""
