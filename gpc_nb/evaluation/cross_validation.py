"""Fit models to many splits, and return tidy scores with the data, models and splits that produced them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from gpc_nb.cache import load_or_compute, make_table_key
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.metrics import compute_scores
from gpc_nb.evaluation.parallel import run_in_parallel
from gpc_nb.evaluation.splits import Split
from gpc_nb.models.base import StackedRegressor

#: What to return. Each level includes the previous ones.
type ResultDetail = Literal["scores", "predictions", "models"]
#: A table of inputs, and its splits.
type Case = tuple[pd.DataFrame, Sequence[Split]]


def derive_run_seed(seed: int, run: int = 1) -> int:
    """Return a model's seed for run number `run`, independent of the random numbers of the run's split."""
    return int(np.random.SeedSequence([seed, run - 1, 1]).generate_state(1)[0])


@dataclass
class FitResults:
    """The training and test scores of each run in order, with the predictions and models if requested."""

    scores: list[dict[str, Any]] = field(default_factory=list)
    predictions: list[pd.DataFrame] = field(default_factory=list)
    models: list[Any] = field(default_factory=list)

    def append_runs(self, other: Self) -> None:
        """Append the runs of `other`."""
        self.scores += other.scores
        self.predictions += other.predictions
        self.models += other.models


@dataclass(frozen=True)
class FitTask:
    """The fits of one model to one table: the unit of parallel execution and of caching.

    `runs` holds the numbers of the `splits` to use, counted from 1.
    """

    model: Any
    X: pd.DataFrame
    y: pd.Series
    splits: Sequence[Split]
    runs: Sequence[int]
    seed: int
    detail: ResultDetail

    def make_cache_key(self) -> tuple:
        """Return the cache key of this task."""
        table_keys = make_table_key(self.X), make_table_key(self.y)
        return self.model, table_keys, self.splits, self.runs, self.seed, self.detail

    def split_into_batches(self) -> list[Self]:
        """Split the task into tasks of near-equal size, each of at most one batch of models."""
        is_batched = isinstance(self.model, StackedRegressor)
        batch_size = self.model.get_model_batch_size(len(self.X)) if is_batched else 1
        batches = np.array_split(self.runs, int(np.ceil(len(self.runs) / batch_size)))
        return [replace(self, runs=runs.tolist()) for runs in batches]

    def _fit_and_predict(self, training_sets: list[np.ndarray]) -> tuple[list[Any], list[np.ndarray]]:
        """Return a model fitted to each array of row indices, and its predictions for all rows."""
        seeds = [derive_run_seed(self.seed, run) for run in self.runs]
        measured = self.y.to_numpy(float)
        if isinstance(self.model, StackedRegressor):
            inputs = self.X.to_numpy(float)
            estimators = self.model.fit_many(inputs, measured, training_sets, seeds)
            return estimators, [estimator.predict_array(inputs) for estimator in estimators]

        estimators = []
        seed_parameters = [name for name in self.model.get_params() if name.endswith("random_state")]
        for train_indices, seed in zip(training_sets, seeds, strict=True):
            estimator = clone(self.model).set_params(**dict.fromkeys(seed_parameters, seed))
            estimators.append(estimator.fit(self.X.iloc[train_indices], measured[train_indices]))
        return estimators, [np.ravel(estimator.predict(self.X)) for estimator in estimators]

    def run_fits(self) -> FitResults:
        """Fit every run, and score it on its training and test rows."""
        splits = [self.splits[run - 1] for run in self.runs]
        measured = self.y.to_numpy(float)
        estimators, predictions = self._fit_and_predict([train_indices for train_indices, _ in splits])
        results = FitResults(models=estimators if self.detail == "models" else [])
        for run, split, estimator, predicted in zip(self.runs, splits, estimators, predictions, strict=True):
            for part, row_indices in zip(("train", "test"), split, strict=True):
                labels = {"run": run, "part": part}
                scores = compute_scores(measured[row_indices], predicted[row_indices])._asdict()
                rule_count = getattr(estimator, "n_rules_", np.nan)
                results.scores.append({**labels, "n": len(row_indices), **scores, "rules": rule_count})
                if self.detail != "scores":
                    columns = {
                        "row": self.y.index[row_indices],
                        "measured": measured[row_indices],
                        "predicted": predicted[row_indices],
                    }
                    results.predictions.append(pd.DataFrame(labels | columns))
        return results


@dataclass(frozen=True)
class CrossValidationResult:
    """Tidy results by `case`, `model`, `run` (from 1) and `part` (train or test), with their inputs."""

    scores: pd.DataFrame
    predictions: pd.DataFrame
    #: The fitted models of the last case by name, in the order of the runs.
    fitted: dict[str, list[Any]]
    #: Copies of the models as they were passed, before fitting.
    models: dict[str, Any]
    cases: dict[Any, Case]
    training_data: TrainingData
    seed: int

    @property
    def test_scores(self) -> pd.DataFrame:
        """The scores on the test rows."""
        return self.scores[self.scores.part == "test"].drop(columns="part").reset_index(drop=True)

    @property
    def test_predictions(self) -> pd.DataFrame:
        """The predictions for the test rows."""
        return self.predictions[self.predictions.part == "test"].drop(columns="part").reset_index(drop=True)

    @property
    def splits(self) -> Sequence[Split]:
        """The splits of the first case."""
        _, splits = next(iter(self.cases.values()))
        return splits

    @property
    def settings(self) -> dict[str, Any]:
        """The chapter parameters of these results. If models differ in one, the first model's value."""
        parameters = self.training_data.settings | {"seed": self.seed}
        for model in self.models.values():
            for name in getattr(model, "chapter_parameters", ()):
                parameters.setdefault(name, getattr(model, name))
        return parameters

    def refit_run(self, model_name: str, run: int, case: Any = "") -> CrossValidationResult:
        """Repeat run number `run` of one model and case, and return its predictions and fitted model."""
        models = {model_name: self.models[model_name]}
        cases = {case: self.cases[case]}
        return fit_cases(models, cases, self.training_data, seed=self.seed, runs=[run], keep="models")


def _run_tasks(tasks: list[FitTask], scheduler: str | None) -> list[FitResults]:
    """Run the batches of all `tasks` in parallel, and return the combined results of each task."""
    jobs = [(index, batch) for index, task in enumerate(tasks) for batch in task.split_into_batches()]
    # Callers list models from smallest to largest, and the longest jobs should start first.
    jobs.sort(key=lambda job: -job[0])
    results = [FitResults() for _ in tasks]
    job_results = run_in_parallel([batch.run_fits for _, batch in jobs], scheduler)
    for (task_index, _), job_result in zip(jobs, job_results, strict=True):
        results[task_index].append_runs(job_result)
    return results


def _combine_tables(tables: dict[tuple[Any, str], pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`, with their keys as the columns `case` and `model`."""
    return pd.concat(tables, names=["case", "model"]).reset_index(["case", "model"]).reset_index(drop=True)


def fit_cases(
    models: Mapping[str, BaseEstimator],
    cases: Mapping[Any, Case],
    training_data: TrainingData,
    *,
    seed: int,
    keep: ResultDetail = "scores",
    runs: Sequence[int] | None = None,
    scheduler: str | None = None,
) -> CrossValidationResult:
    """Fit every model to every split of every case.

    :param models: Unfitted estimators by name.
    :param cases: A table of inputs and its splits for each case label.
    :param training_data: Supplies the target, with one value for each row of a case's inputs.
    :param seed: The seed from which each run's model seed is derived.
    :param keep: `"scores"` needs almost no memory for any number of runs. `"predictions"` adds the
        predictions, and `"models"` also adds the fitted models.
    :param runs: The numbers of the splits to use, counted from 1. The default is all. A run's result does
        not depend on the other runs.
    :param scheduler: The address of a Dask scheduler, or None to use local threads.
    :returns: The results by case, model, run and part.

    >>> from gpc_nb import SCGNet, load_mixes, select
    >>> from gpc_nb.evaluation import fit_cases, make_ablation_cases, make_row_folds
    >>> data = select(load_mixes("demo"), ["naoh_molarity", "curing_temp_c"], age_days=7)
    >>> cases = make_ablation_cases(data.X, make_row_folds(len(data.y), 5, seed=0))
    >>> result = fit_cases({"SCG net": SCGNet(epochs=5)}, cases, data, seed=0, runs=[1])
    >>> result.test_scores[["case", "model", "run"]]
                case    model  run
    0           none  SCG net    1
    1  naoh_molarity  SCG net    1
    2  curing_temp_c  SCG net    1
    """
    models = copy.deepcopy(dict(models))  # a later change to a model must not affect the returned result
    tasks_by_label = {
        (case, name): FitTask(
            model, X, training_data.y, splits, runs or range(1, len(splits) + 1), seed, keep
        )
        for case, (X, splits) in cases.items()
        for name, model in models.items()
    }
    tasks = list(tasks_by_label.values())
    results = load_or_compute(
        [task.make_cache_key() for task in tasks],
        lambda missing_indices: _run_tasks([tasks[index] for index in missing_indices], scheduler),
    )

    scores = {}
    predictions = {}
    fitted = {}
    for (case, name), result in zip(tasks_by_label, results, strict=True):
        scores[case, name] = pd.DataFrame(result.scores)
        predictions[case, name] = pd.concat(result.predictions) if result.predictions else pd.DataFrame()
        fitted[name] = result.models
    return CrossValidationResult(
        _combine_tables(scores),
        _combine_tables(predictions),
        fitted,
        models,
        dict(cases),
        training_data,
        seed,
    )


def fit_splits(
    models: Mapping[str, BaseEstimator], training_data: TrainingData, splits: Sequence[Split], **options: Any
) -> CrossValidationResult:
    """Fit every model to every split of `training_data`.

    :param models: Unfitted estimators by name.
    :param training_data: The inputs and the target.
    :param splits: The training and test row indices of each run.
    :param options: Keyword arguments of `fit_cases`. `seed` is required.
    :returns: The results by model, run and part, without a `case` column.

    >>> from gpc_nb import SCGNet, load_mixes, select
    >>> from gpc_nb.evaluation import fit_splits, make_row_folds
    >>> data = select(load_mixes("demo"), ["naoh_molarity", "curing_temp_c"], age_days=7)
    >>> splits = make_row_folds(len(data.y), 3, seed=0)
    >>> scores = fit_splits({"SCG net": SCGNet(epochs=5)}, data, splits, seed=0).test_scores
    >>> scores.run.tolist()
    [1, 2, 3]
    >>> int(scores.n.sum()) == len(data.y)
    True
    """
    result = fit_cases(models, {"": (training_data.X, splits)}, training_data, **options)
    return replace(
        result, scores=result.scores.drop(columns="case"), predictions=result.predictions.drop(columns="case")
    )


def fit_on_all_rows(model: BaseEstimator, X: pd.DataFrame, training_data: TrainingData, seed: int) -> Any:
    """Fit a copy of `model` to every row. In a build, chapters share an identical fit through the cache.

    :param model: An unfitted estimator.
    :param X: The inputs, with one row for each row of `training_data`.
    :param training_data: Supplies the target.
    :param seed: The seed from which the model's seed is derived.
    :returns: The fitted copy.

    >>> from gpc_nb import ANFIS, load_mixes, select
    >>> from gpc_nb.evaluation import fit_on_all_rows
    >>> data = select(load_mixes("demo"), ["naoh_molarity", "curing_temp_c"], age_days=7)
    >>> fit_on_all_rows(ANFIS(max_rules=2), data.X, data, seed=0).n_rules_
    2
    """
    row_indices = np.arange(len(X))
    cases = {"": (X, [(row_indices, row_indices)])}
    (estimator,) = fit_cases({"": model}, cases, training_data, seed=seed, keep="models").fitted[""]
    return estimator


def compute_convergence_curves(result: CrossValidationResult, model_names: Iterable[str]) -> pd.DataFrame:
    """Compute the training and test RMSE at each checkpoint of some networks, for each split.

    :param result: The result of `fit_splits` with `keep="models"`.
    :param model_names: The names of `DeepNet` models in `result`.
    :returns: A table with the columns `model`, `run`, `part`, `iteration` and `rmse`.

    >>> from gpc_nb import ANN, load_mixes, select
    >>> from gpc_nb.evaluation import RandomSplits, compute_convergence_curves, fit_splits
    >>> data = select(load_mixes("demo"), ["naoh_molarity", "curing_temp_c"], age_days=7)
    >>> splits = RandomSplits(len(data.y), 1, test_fraction=0.3, seed=0)
    >>> result = fit_splits({"ANN": ANN(iterations=20, snapshots=2)}, data, splits, seed=0, keep="models")
    >>> compute_convergence_curves(result, ["ANN"]).drop(columns="rmse")
      model  run   part  iteration
    0   ANN    1  train         10
    1   ANN    1   test         10
    2   ANN    1  train         20
    3   ANN    1   test         20
    """
    X = result.training_data.X.to_numpy(float)
    measured = result.training_data.y.to_numpy()
    records = []
    for name in model_names:
        for run, (network, split) in enumerate(zip(result.fitted[name], result.splits, strict=True), 1):
            for iteration, predicted in zip(network.stops_, network.staged_predict(X), strict=True):
                squared_errors = (predicted - measured) ** 2
                for part, row_indices in zip(("train", "test"), split, strict=True):
                    records.append((name, run, part, iteration, np.sqrt(squared_errors[row_indices].mean())))
    return pd.DataFrame(records, columns=["model", "run", "part", "iteration", "rmse"])


def compute_convergence_iterations(curves: pd.DataFrame) -> pd.DataFrame:
    """Find the first iteration at which each network reaches the lowest test RMSE that all networks reach.

    :param curves: The result of `compute_convergence_curves`. Each run has a separate threshold.
    :returns: A table with the columns `run`, `model`, `iterations_to_reach` and `final_rmse`.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_convergence_iterations
    >>> curves = pd.DataFrame({"model": list("aabb"), "iteration": [10, 20, 10, 20], "rmse": [4, 3, 9, 5]})
    >>> compute_convergence_iterations(curves.assign(run=1, part="test"))
       run model  iterations_to_reach  final_rmse
    0    1     a                   10           3
    1    1     b                   20           5
    """
    curves = curves[curves.part == "test"]
    rmse_by_network = curves.groupby(["run", "model"], sort=False).rmse
    thresholds = rmse_by_network.transform("min").groupby(curves.run).transform("max")
    iterations = curves[curves.rmse <= thresholds].groupby(["run", "model"], sort=False).iteration.min()
    columns = {"iterations_to_reach": iterations, "final_rmse": rmse_by_network.last()}
    return pd.DataFrame(columns).reset_index()
