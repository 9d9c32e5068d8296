"""Split rows into training and test sets: at random, by mix or by fly ash source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from gpc_nb.data.groups import get_source_ids
from gpc_nb.data.selection import MIN_FOLD_COUNT, MIN_ROWS_PER_FOLD
from gpc_nb.errors import UnsupportedDataError
from gpc_nb.models.base import IndexArray

#: The training row indices and the test row indices, counted from 0.
type Split = tuple[IndexArray, IndexArray]


@dataclass(frozen=True)
class RandomSplits(Sequence[Split]):
    """A sequence of independent random splits, generated on demand.

    A split depends on `seed` and its index, and not on `runs`.

    :param row_count: Number of rows to split.
    :param runs: Number of splits.
    :param test_fraction: Fraction of the rows in each test set, which has at least `MIN_ROWS_PER_FOLD` rows.
    :param seed: The seed of the permutations.

    >>> from gpc_nb.evaluation import RandomSplits
    >>> splits = RandomSplits(20, 2, test_fraction=0.3, seed=0)
    >>> [(len(train_indices), len(test_indices)) for train_indices, test_indices in splits]
    [(14, 6), (14, 6)]
    """

    row_count: int
    runs: int
    test_fraction: float
    seed: int

    def __len__(self) -> int:
        return self.runs

    def __getitem__(self, index: Any) -> Split:  # type: ignore[override]
        permutation = np.random.default_rng([self.seed, range(self.runs)[index]]).permutation(self.row_count)
        test_row_count = max(MIN_ROWS_PER_FOLD, round(self.test_fraction * self.row_count))
        return np.sort(permutation[test_row_count:]), np.sort(permutation[:test_row_count])


def make_group_folds(
    groups: pd.Series | pd.Index, fold_count: int, seed: int, repeat_count: int = 1
) -> list[Split]:
    """Create shuffled cross-validation folds in which no group is in both the training and test sets.

    :param groups: The group label of each row, such as its mix ID.
    :param fold_count: Number of folds. With fewer groups than this, each group is one fold.
    :param seed: The seed of the shuffle.
    :param repeat_count: Number of repeats of the cross-validation, each with a new shuffle.
    :returns: The training and test row indices of each fold, repeat by repeat.
    :raises UnsupportedDataError: If there are fewer groups than `min(fold_count, MIN_FOLD_COUNT)`.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import make_group_folds
    >>> splits = make_group_folds(pd.Series(list("aabbc")), 3, seed=0)
    >>> sorted(test_indices.tolist() for _, test_indices in splits)
    [[0, 1], [2, 3], [4]]
    """
    codes, labels = pd.factorize(groups, use_na_sentinel=False)
    group_count = len(labels)
    min_group_count = min(fold_count, MIN_FOLD_COUNT)
    if group_count < min_group_count:
        raise UnsupportedDataError(
            f"Cross-validation with folds={fold_count} requires at least {min_group_count} different mixes, "
            f"and there are {group_count}."
        )
    rng = np.random.RandomState(seed)
    splitter = GroupKFold(min(fold_count, group_count), shuffle=True, random_state=rng)
    return [split for _ in range(repeat_count) for split in splitter.split(codes, groups=codes)]


def make_row_folds(row_count: int, fold_count: int, seed: int, repeat_count: int = 1) -> list[Split]:
    """Create cross-validation folds of random rows. Both papers split by row, without grouping.

    :param row_count: Number of rows to split.
    :param fold_count: Number of folds. It is reduced so that each has at least `MIN_ROWS_PER_FOLD` rows.
    :param seed: The seed of the shuffle.
    :param repeat_count: Number of repeats of the cross-validation, each with a new shuffle.
    :returns: The training and test row indices of each fold, repeat by repeat.
    :raises UnsupportedDataError: If there are too few rows for `min(fold_count, MIN_FOLD_COUNT)` folds.

    >>> from gpc_nb.evaluation import make_row_folds
    >>> [len(test_indices) for _, test_indices in make_row_folds(20, 5, seed=0)]
    [4, 4, 4, 4, 4]
    """
    min_row_count = MIN_ROWS_PER_FOLD * min(fold_count, MIN_FOLD_COUNT)
    if row_count < min_row_count:
        raise UnsupportedDataError(
            f"Too few rows: cross-validation with folds={fold_count} requires at least {min_row_count}, "
            f"and there are {row_count}."
        )
    fold_count = min(fold_count, row_count // MIN_ROWS_PER_FOLD)
    return make_group_folds(pd.RangeIndex(row_count), fold_count, seed, repeat_count)


def describe_folds(splits: Sequence[Split], requested_count: int) -> str:
    """State the number of folds, with the reason if it is less than `requested_count`.

    :param splits: The splits of a cross-validation.
    :param requested_count: The requested number of folds.
    :returns: One sentence.

    >>> from gpc_nb.evaluation import describe_folds, make_row_folds
    >>> describe_folds(make_row_folds(18, 10, seed=0), requested_count=10)
    'These data are too few for 10 folds, so there are 6.'
    """
    fold_count, _ = count_folds_and_repeats(splits)
    if fold_count < requested_count:
        return f"These data are too few for {requested_count} folds, so there are {fold_count}."
    return f"There are {fold_count} folds."


def count_folds_and_repeats(splits: Sequence[Split]) -> tuple[int, int]:
    """Count the folds and repeats of a cross-validation.

    :param splits: Splits in which each row is a test row once in each repeat.
    :returns: The number of folds in one repeat, and the number of repeats.

    >>> from gpc_nb.evaluation import count_folds_and_repeats, make_row_folds
    >>> count_folds_and_repeats(make_row_folds(30, 5, seed=0, repeat_count=2))
    (5, 2)
    """
    row_count = sum(map(len, splits[0]))
    repeat_count = sum(len(test_indices) for _, test_indices in splits) // row_count
    return len(splits) // repeat_count, repeat_count


def add_trial_mixes_to_splits(
    splits: Sequence[Split],
    source_ids: pd.Series,
    mix_ids: pd.Series,
    trial_count: int,
    seed: int,
    *,
    reserved_mix_count: int = 3,
    min_mix_count: int = 8,
) -> list[Split]:
    """Move `trial_count` random mixes of each test source into the training set.

    `reserved_mix_count` mixes of each source, including the trial mixes, are excluded from the test set, so
    the test rows are the same for any `trial_count` up to `reserved_mix_count`. A test source with fewer than
    `min_mix_count` mixes is in neither set. A split with no test rows is omitted.
    """
    row_sources = source_ids.to_numpy()
    row_mixes = mix_ids.to_numpy()
    trial_splits = []
    for split_index, (train_indices, test_indices) in enumerate(splits):
        rng = np.random.default_rng([seed, split_index])
        test_sources = row_sources[test_indices]
        test_mixes = row_mixes[test_indices]
        mixes_by_source = [
            rng.permutation(pd.unique(test_mixes[test_sources == source]))
            for source in pd.unique(test_sources)
        ]
        mixes_by_source = [mixes for mixes in mixes_by_source if len(mixes) >= min_mix_count]
        excluded_count = max(trial_count, reserved_mix_count)
        trial_mask = np.isin(test_mixes, [mix for mixes in mixes_by_source for mix in mixes[:trial_count]])
        test_mask = np.isin(test_mixes, [mix for mixes in mixes_by_source for mix in mixes[excluded_count:]])
        if test_mask.any():
            trial_splits.append(
                (np.concatenate([train_indices, test_indices[trial_mask]]), test_indices[test_mask])
            )
    return trial_splits


def subsample_training_groups(
    splits: Sequence[Split], groups: pd.Series, group_count: int, seed: int
) -> list[Split]:
    """Reduce each training set to a random subset of its groups, for a learning curve.

    :param splits: The training and test row indices of each run.
    :param groups: The group label of each row.
    :param group_count: Number of groups to keep. For one `seed`, a larger value gives a superset.
    :param seed: The seed of the subsampling.
    :returns: The reduced splits. The test sets are unchanged.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import make_group_folds, subsample_training_groups
    >>> groups = pd.Series(list("aabbccdd"))
    >>> splits = subsample_training_groups(make_group_folds(groups, 4, seed=0), groups, 2, seed=0)
    >>> [groups[train_indices].nunique() for train_indices, _ in splits]
    [2, 2, 2, 2]
    """
    row_groups = groups.to_numpy()
    reduced_splits = []
    for split_index, (train_indices, test_indices) in enumerate(splits):
        rng = np.random.default_rng([seed, split_index])
        train_groups = row_groups[train_indices]
        selected_groups = rng.permutation(pd.unique(train_groups))[:group_count]
        reduced_splits.append((train_indices[np.isin(train_groups, selected_groups)], test_indices))
    return reduced_splits


def make_source_folds(mixes: pd.DataFrame, fold_count: int, seed: int, repeat_count: int = 1) -> list[Split]:
    """Create cross-validation folds in which each test row is from an unseen fly ash source.

    :param mixes: A mixes table.
    :param fold_count: Number of folds. With this many sources or fewer, each source is one fold.
    :param seed: The seed of the shuffle.
    :param repeat_count: Number of repeats of the cross-validation. It is 1 if each source is one fold.
    :returns: The training and test row indices of each fold. The list is empty if there is only one source,
        or if any training set would have fewer than `fold_count` rows.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import make_source_folds
    >>> splits = make_source_folds(pd.DataFrame({"source": list("AAABBB")}), 3, seed=0)
    >>> sorted(test_indices.tolist() for _, test_indices in splits)
    [[0, 1, 2], [3, 4, 5]]
    """
    source_ids = get_source_ids(mixes)
    source_count = source_ids.nunique()
    if source_count < 2:
        return []
    if source_count <= fold_count:  # each source is one fold, so all repeats would be identical
        repeat_count = 1
    splits = make_group_folds(source_ids, min(source_count, fold_count), seed, repeat_count)
    return splits if min(len(train_indices) for train_indices, _ in splits) >= fold_count else []
