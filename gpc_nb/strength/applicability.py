"""The applicability domain: the region of mix proportions and curing that the tested mixes cover."""

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.neighbors import NearestNeighbors

from gpc_nb.data.groups import get_generic_inputs, get_specimen_shape
from gpc_nb.data.schema import CURING_COLUMNS
from gpc_nb.models.base import FloatArray, IndexArray, compute_inverse_scale
from gpc_nb.strength.features import OXIDE_FEATURES, compute_feature_scales, compute_features, list_features
from gpc_nb.strength.imputation import SOURCE_LEVEL_COLUMNS, MixImputer
from gpc_nb.strength.ranges import InputRanges

#: Up to this many distinct rows, a mix within this many SDs of their convex hull is an interpolation.
MAX_HULL_POINT_COUNT = 100
MAX_HULL_DISTANCE = 0.3
UNTESTED_COMBINATION = "no tested mix has this combination"


class ApplicabilityDomain:
    """The ranges of the tested mixes, and a nearest-neighbour distance threshold around them.

    Distances are Euclidean, with each feature of the mix proportions and curing scaled to an SD of 1.
    ``distance_threshold`` is the 95th percentile of the nearest-neighbour distances between distinct tested
    mixes. A mix that is farther than this from every tested mix is an untested combination, unless
    it lies between the mixes of a small study, as the centre of a factorial design does.

    :param tested_mixes: The mixes table that defines the domain.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'")
    >>> domain = ApplicabilityDomain(mixes)
    >>> domain.describe_extrapolation(mixes.head(1).assign(naoh_molarity=20)).item().split(";")[0]
    'NaOH concentration (M) is outside 10 to 14'
    """

    def __init__(self, tested_mixes: pd.DataFrame) -> None:
        self.imputer = MixImputer(tested_mixes)
        self.table = self.imputer.transform(tested_mixes)
        self.present_columns = tested_mixes.columns[tested_mixes.notna().any()]
        self.ranges = InputRanges(self.imputer, self.table)
        feature_names = [name for name in list_features(self.table) if name not in OXIDE_FEATURES]
        features = compute_features(self.table, feature_names or ["log_age"])
        inverse_scale = compute_inverse_scale(compute_feature_scales(features), features.mean().to_numpy())
        self.inverse_scale = pd.Series(inverse_scale, features.columns)
        points = self._compute_scaled_features(tested_mixes)
        self.neighbors = NearestNeighbors().fit(points)
        self.distinct_points = np.unique(points.round(6), axis=0)
        self.distance_threshold = 0.0
        if len(self.distinct_points) > 1:
            distances, _ = NearestNeighbors(n_neighbors=1).fit(self.distinct_points).kneighbors()
            self.distance_threshold = np.quantile(distances, 0.95)

    def _compute_scaled_features(self, mixes: pd.DataFrame) -> FloatArray:
        """Return the features in which distances are measured, with shape (mix, feature)."""
        features = compute_features(self.imputer.transform(mixes), list(self.inverse_scale.index))
        return features.to_numpy() * self.inverse_scale.to_numpy()

    def _find_neighbors(self, mixes: pd.DataFrame, neighbor_count: int = 1) -> tuple[FloatArray, IndexArray]:
        """Return the distances and the indices of the nearest tested rows, as (mix, neighbour)."""
        return self.neighbors.kneighbors(
            self._compute_scaled_features(mixes), min(neighbor_count, len(self.table))
        )

    def _compute_hull_distance(self, mixes: pd.DataFrame) -> FloatArray:
        """Return each mix's distance from the convex hull of the tested mixes."""
        # The last equation has a large coefficient, and makes the weights of the tested mixes sum to 1.
        matrix = np.vstack([self.distinct_points.T, np.full(len(self.distinct_points), 1e4)])
        return np.array(
            [nnls(matrix, np.r_[point, 1e4])[1] for point in self._compute_scaled_features(mixes)]
        )

    def compute_distance(self, mixes: pd.DataFrame) -> FloatArray:
        """Compute the distance from each mix to the nearest tested mix.

        :param mixes: The query mixes.
        :returns: One distance per mix, in SDs of the tested mixes.
        """
        distances, _ = self._find_neighbors(mixes)
        return distances[:, 0]

    def is_untested_combination(self, mixes: pd.DataFrame) -> np.ndarray:
        """Test whether each mix is neither near a tested mix nor between those of a small study.

        :param mixes: The query mixes.
        :returns: A boolean mask.
        """
        is_distant = self.compute_distance(mixes) > self.distance_threshold
        if is_distant.any() and len(self.distinct_points) <= MAX_HULL_POINT_COUNT:
            is_distant[is_distant] = self._compute_hull_distance(mixes[is_distant]) > MAX_HULL_DISTANCE
        return is_distant

    def format_nearest_rows(self, mixes: pd.DataFrame, neighbor_count: int) -> list[str]:
        """Format the row labels of each mix's nearest tested rows.

        :param mixes: The query mixes.
        :param neighbor_count: The maximum number of neighbours per mix.
        :returns: One comma-separated string per mix, nearest row first.
        """
        _, indices = self._find_neighbors(mixes, neighbor_count)
        return [", ".join(map(str, labels)) for labels in self.table.index.to_numpy()[indices]]

    def find_nearest_results(
        self, mixes: pd.DataFrame, results: pd.Series, neighbor_count: int
    ) -> pd.DataFrame:
        """Tabulate each mix's nearest tested rows.

        :param mixes: The query mixes.
        :param results: One measured value per tested row.
        :param neighbor_count: The maximum number of neighbours per mix.
        :returns: One row per neighbour: ``mix``, ``row``, ``distance``, the measured value, the source, the
            specimen and the inputs that vary.
        """
        neighbor_count = min(neighbor_count, len(self.table))
        distances, indices = (array.ravel() for array in self._find_neighbors(mixes, neighbor_count))
        table = pd.DataFrame(
            {
                "mix": mixes.index.repeat(neighbor_count),
                "row": self.table.index[indices],
                "distance": distances,
            }
        )
        table[results.name] = results.to_numpy()[indices]
        inputs = [
            name
            for name in self.imputer.input_columns
            if name not in SOURCE_LEVEL_COLUMNS and self.table[name].nunique() > 1
        ]
        columns = [*self.present_columns.intersection(["source", "specimen"]), *inputs]
        return table.join(self.table[columns].iloc[indices].reset_index(drop=True))

    def describe_extrapolation(self, mixes: pd.DataFrame) -> pd.Series:
        """List the reasons why each mix is outside the applicability domain.

        :param mixes: The query mixes.
        :returns: One string per mix, with its reasons separated by semicolons. It is empty inside the domain.
        """
        imputed = self.imputer.transform(mixes)
        reason_masks = self.ranges.find_outside(imputed)
        given_columns = mixes.reindex(columns=[*CURING_COLUMNS, "age_days", *get_generic_inputs(mixes)])
        for name, values in given_columns.items():
            if name not in self.imputer.input_columns:
                is_given = values.notna() & (values != 0) if name not in CURING_COLUMNS else values.notna()
                reason_masks[f"the data state no {name}, so it is ignored"] = is_given.to_numpy()
            elif name in CURING_COLUMNS:
                reason = f"{name} is blank, and imputed as {self.imputer.fill_values[str(name)]:g}"
                reason_masks[reason] = values.isna().to_numpy()
        for name, default in self.imputer.generic_defaults.items():
            # A blank ingredient or exposure means none, and a blank may be a level of a category.
            has_meaning = name in self.imputer.provenance.kinds or "" in self.imputer.levels.get(name, [])
            if self.table[name].nunique() > 1 and not has_meaning:
                is_blank = mixes.reindex(columns=[name])[name].isna().to_numpy()
                reason_masks[f"{name} is blank, and imputed as {default}"] = is_blank
        is_shape_tested = get_specimen_shape(imputed.specimen).isin(get_specimen_shape(self.table.specimen))
        reason_masks["no specimen of this shape was tested"] = ~is_shape_tested.to_numpy()
        reason_masks[UNTESTED_COMBINATION] = self.is_untested_combination(mixes)
        reasons = np.array(list(reason_masks))
        descriptions = ["; ".join(reasons[mask]) for mask in np.column_stack(list(reason_masks.values()))]
        return pd.Series(descriptions, mixes.index, dtype="str", name="outside")
