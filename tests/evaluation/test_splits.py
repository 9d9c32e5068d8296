import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from gpc_nb.data.groups import get_mix_ids
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS
from gpc_nb.data.selection import select
from gpc_nb.evaluation.splits import (
    add_trial_mixes_to_splits,
    count_folds_and_repeats,
    make_group_folds,
    make_row_folds,
    make_source_folds,
    subsample_training_groups,
)


def count_leaked_groups(groups, splits):
    """Return the number of groups in both the training set and the test set of each split."""
    return [
        len(set(groups.iloc[train_indices]) & set(groups.iloc[test_indices]))
        for train_indices, test_indices in splits
    ]


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_group_folds_partition_rows_without_group_leakage(seed, fold_count):
    groups = pd.Series(np.r_[:6, np.random.default_rng(seed).integers(15, size=60)])
    splits = make_group_folds(groups, fold_count, seed)
    assert sorted(np.concatenate([test_indices for _, test_indices in splits])) == list(range(66))
    assert max(count_leaked_groups(groups, splits)) == 0
    assert max(count_leaked_groups(groups, subsample_training_groups(splits, groups, 3, seed))) == 0


def test_literature_splits_have_no_mix_or_source_leakage(literature):
    mixes = select(literature, ANFIS_INPUTS, age_days=None).mixes
    row_splits = make_row_folds(len(mixes), 10, 1, repeat_count=2)
    mix_splits = make_group_folds(get_mix_ids(mixes), 10, 1, repeat_count=2)
    source_splits = make_source_folds(mixes, 10, 1, repeat_count=2)
    assert count_folds_and_repeats(source_splits) == (10, 2)
    key_columns = ["source", *RESNET_INPUTS, *ANFIS_INPUTS, "fine_aggregate_kg", "superplasticiser_kg"]
    mix_keys = mixes[key_columns].map(str).agg(" ".join, axis=1)

    assert min(count_leaked_groups(mix_keys, row_splits)) > 0
    assert max(count_leaked_groups(mix_keys, mix_splits)) == 0
    assert max(count_leaked_groups(mixes.source, source_splits)) == 0
    trial_splits = add_trial_mixes_to_splits(source_splits, mixes.source, get_mix_ids(mixes), 3, seed=1)
    assert max(count_leaked_groups(mix_keys, trial_splits)) == 0
    for train_indices, test_indices in trial_splits:
        train_sources = mixes.source.iloc[train_indices].to_numpy()
        train_mix_counts = mix_keys.iloc[train_indices].groupby(train_sources).nunique()
        assert (train_mix_counts[mixes.source.iloc[test_indices].unique()] == 3).all()
