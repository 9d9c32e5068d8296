"""Main effects: how the mean prediction changes over the tested range of each input."""

from typing import Any

import numpy as np
import pandas as pd

#: The number of quantiles at which an input is evaluated, and the number of rows that are averaged.
GRID_POINT_COUNT = 9
MAX_AVERAGED_ROW_COUNT = 200
#: Of an input with more distinct values than the grid has, this fraction is omitted at each end.
TAIL_FRACTION = 0.05


def compute_main_effects(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Compute each input's partial dependence, and summarise it.

    :param model: A regressor that is fitted to the columns of ``X``.
    :param X: The inputs.
    :returns: One row per input: the ends ``from`` and ``to`` of its range, the ``change`` in the mean
        prediction between them, the value ``highest at`` which that mean is highest, and the ``rise to
        highest`` from the lower end.

    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"naoh_molarity": [8.0, 10.0, 12.0]})
    >>> model = LinearRegression().fit(X, [30, 33, 36])
    >>> compute_main_effects(model, X).round(1).iloc[0].tolist()
    [8.0, 12.0, 6.0, 12.0, 6.0]
    """
    rows = X.sample(min(len(X), MAX_AVERAGED_ROW_COUNT), random_state=0).to_numpy(float)
    effects = {}
    for index, (name, values) in enumerate(X.items()):
        grid = np.unique(values)
        if len(grid) > GRID_POINT_COUNT:
            fractions = np.linspace(TAIL_FRACTION, 1 - TAIL_FRACTION, GRID_POINT_COUNT)
            grid = np.quantile(grid, fractions, method="nearest")
        inputs = np.tile(rows, (len(grid), 1))
        inputs[:, index] = grid.repeat(len(rows))
        means = np.reshape(model.predict(pd.DataFrame(inputs, columns=X.columns)), (len(grid), -1)).mean(
            axis=1
        )
        effects[name] = [
            grid[0],
            grid[-1],
            means[-1] - means[0],
            grid[means.argmax()],
            means.max() - means[0],
        ]
    return pd.DataFrame(effects, ["from", "to", "change", "highest at", "rise to highest"]).T
