import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.utils.estimator_checks import check_estimator

from gpc_nb.models.gaussian_process import GaussianProcess, KernelComponent, minimize


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_gaussian_process_passes_scikit_learn_checks():
    assert {result["status"] for result in check_estimator(GaussianProcess())} <= {"passed", "skipped"}


def test_posterior_matches_scikit_learn_at_equal_hyperparameters():
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 80, 3))
    y = np.sin(X).sum(axis=1) + rng.normal(0, 0.2, 80)
    process = GaussianProcess().fit(X, y)
    variance, *lengths = process.hyperparameters_[0]
    noise_kernel = WhiteKernel(process.noise_variances_[0] + 1e-3)
    kernel = variance * Matern(lengths * X.std(axis=0), nu=1.5) + noise_kernel
    reference_model = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(X, y)
    expected_mean, expected_sd = reference_model.predict(X_test, return_std=True)
    assert_allclose(
        [process.predict(X_test), process.predict_sd(X_test)], [expected_mean, expected_sd], atol=2e-3
    )


@pytest.fixture
def grouped_problem():
    """An unfitted process and its data: three groups with offsets -2, 0, 2 and noise SDs 0.1, 0.1, 1."""
    rng = np.random.default_rng(0)
    groups = np.arange(150) % 3
    X = rng.normal(size=(150, 2))
    y = X[:, 0] + np.array([-2, 0, 2])[groups] + rng.normal(0, np.array([0.1, 0.1, 1])[groups])
    components = [
        KernelComponent(columns=(0, 1), variance=0.5, length=3),
        KernelComponent(variance=0.5, within_group=True),
        KernelComponent(columns=(0, 1), variance=0.1, length=3, within_group=True),
    ]
    return GaussianProcess(components), X, y, groups


def test_loss_gradient_matches_finite_differences(grouped_problem, monkeypatch):
    process, X, y, groups = grouped_problem
    monkeypatch.setattr("gpc_nb.models.gaussian_process._CHUNK_ROW_COUNT", 40)  # chunks then straddle groups
    derivative_pairs = []

    def record_derivatives_and_minimize(objective, initial_point, **options):
        for direction in np.random.default_rng(1).normal(size=(5, len(initial_point))):
            upper_loss, _ = objective(initial_point + 0.01 * direction)
            lower_loss, _ = objective(initial_point - 0.01 * direction)
            _, gradient = objective(initial_point)
            derivative_pairs.append((gradient @ direction, (upper_loss - lower_loss) / 0.02))
        return minimize(objective, initial_point, **options)

    monkeypatch.setattr("gpc_nb.models.gaussian_process.minimize", record_derivatives_and_minimize)
    process.fit(X, y, groups)
    assert_allclose(*np.transpose(derivative_pairs), rtol=0.01, atol=0.1)


def test_fit_recovers_group_offsets_and_noise(grouped_problem):
    process, X, y, groups = grouped_problem
    query = np.zeros((4, 2)), np.array([0, 1, 2, -1])
    assert_allclose(process.fit(X, y, groups).predict(*query)[:3], [-2, 0, 2], atol=0.4)
    low_noise_sd, _, high_noise_sd, unseen_group_sd = process.predict_sd(*query)
    assert low_noise_sd < 0.25
    assert 0.7 < high_noise_sd < 1.3
    assert unseen_group_sd > 1


def test_condition_on_data_ignores_excluded_group(grouped_problem):
    process, X, y, groups = grouped_problem
    query = np.zeros((2, 2)), np.array([0, 2])
    row_mask = groups < 2
    conditioned = process.fit(X, y, groups).condition_on_data(X[row_mask], y[row_mask], groups[row_mask])
    assert_allclose(conditioned.predict(*query), [-2, -1], atol=0.4)
    assert_allclose(process.predict(*query), [-2, 2], atol=0.4)
