import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import get_third_party_directory
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor

from gpc_nb import InputError, StrengthModel, load_mixes
from gpc_nb.data.groups import get_fly_ash_only_mask, get_mix_ids, get_source_ids, get_specimen_shape
from gpc_nb.data.literature import fetch_literature_files
from gpc_nb.data.schema import CURING_COLUMNS, OXIDE_COLUMNS, PROPORTION_COLUMNS
from gpc_nb.data.selection import TrainingData
from gpc_nb.data.synthetic import NOISE_CV, compute_true_strength
from gpc_nb.evaluation.cross_validation import fit_cases
from gpc_nb.evaluation.metrics import compute_pooled_rmse
from gpc_nb.evaluation.splits import make_group_folds, make_source_folds
from gpc_nb.strength.applicability import ApplicabilityDomain
from gpc_nb.strength.calibration import ConformalCalibrator
from gpc_nb.strength.ensemble import fit_ensemble_weights
from gpc_nb.strength.specimens import estimate_cylinder_factor
from gpc_nb.strength.training_data import select_training_mixes
from gpc_nb.strength.validation import MixTableRegressor, compute_coverage, compute_test_forecasts


@pytest.fixture(scope="module")
def fly_ash_mixes():
    return load_mixes("demo").query("age_days == 7 and slag_kg == 0")[
        ["source", "specimen", *PROPORTION_COLUMNS, *CURING_COLUMNS, "age_days"]
    ]


@pytest.fixture(scope="module")
def multi_age_mixes(fly_ash_mixes):
    """Mixes at four ages, with the true strength plus noise."""
    rng = np.random.default_rng(0)
    mixes = fly_ash_mixes.assign(age_days=rng.choice([1, 7, 28, 90], len(fly_ash_mixes)))
    return mixes.assign(strength_mpa=compute_true_strength(mixes) * rng.normal(1, NOISE_CV, len(mixes)))


@pytest.fixture(scope="module")
def model(multi_age_mixes):
    return StrengthModel().fit(multi_age_mixes[:180], multi_age_mixes.strength_mpa[:180])


@given(st.integers(0, 10**6))
def test_forecast_non_negative_and_monotonic_in_age(model, fly_ash_mixes, seed):
    rng = np.random.default_rng(seed)
    mixes = fly_ash_mixes.sample(1, random_state=rng).iloc[[0] * 30].copy()
    mixes[PROPORTION_COLUMNS] *= rng.lognormal(0, 0.5, len(PROPORTION_COLUMNS))
    mixes = mixes.assign(age_days=np.geomspace(0.5, 400, 30), source=rng.choice(["synthetic A", "other"]))
    forecast = model.forecast(mixes, extrapolate=True)
    assert (np.diff(forecast.predicted_mpa) >= -1e-9).all()
    assert forecast.eval("0 <= lower_mpa <= predicted_mpa < upper_mpa").all()


@pytest.mark.slow
def test_forecast_calibrated_on_test_rows(multi_age_mixes):
    # The coverage of one calibration on 180 results has a sampling error of about 0.04, so six are averaged.
    test_mixes = multi_age_mixes[180:]
    coverages = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        measured, *replicates = compute_true_strength(multi_age_mixes).to_numpy() * rng.normal(
            1, NOISE_CV, (201, len(multi_age_mixes))
        )
        model = StrengthModel().fit(multi_age_mixes[:180], measured[:180])
        results = np.array(replicates)[:, 180:]
        bounds = [model.predict_interval(test_mixes, level).T for level in (0.5, 0.9)]
        coverages.append([np.mean((lower < results) & (results < upper)) for lower, upper in bounds])
        probability = model.forecast(test_mixes, reach_mpa=30).probability
        assert np.abs(probability - (results >= 30).mean(axis=0)).mean() < 0.08
    assert np.mean(coverages, axis=0) == pytest.approx([0.5, 0.9], abs=0.06)


def test_calibrator_normal_quantiles():
    ones = np.ones(20_000)
    calibrator = ConformalCalibrator.fit(np.random.default_rng(0).normal(0, 3, 20_000), ones, ones, 20_000)
    assert calibrator.compute_half_width(ones[:1], ones[:1], 0.9) == pytest.approx(3 * 1.645, rel=0.02)
    assert_allclose(
        calibrator.compute_exceedance_probability(np.array([-3, 0, 3]), ones[:3], ones[:3]),
        [0.159, 0.5, 0.841],
        atol=0.01,
    )


def test_predict_interval_wider_for_unseen_source(model, multi_age_mixes):
    known_widths = np.diff(model.predict_interval(multi_age_mixes.assign(source="synthetic A")))
    unseen_widths = np.diff(model.predict_interval(multi_age_mixes.assign(source="other")))
    assert (unseen_widths > known_widths).all()


def test_predict_invariant_to_batch_column_order_and_pickling(model, multi_age_mixes):
    expected = model.predict(multi_age_mixes)
    assert_allclose(model.predict(multi_age_mixes.iloc[[5], ::-1].drop(columns="strength_mpa")), expected[5])
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(multi_age_mixes.assign(strength_mpa=0)), expected
    )


@pytest.mark.parametrize(
    ("corrupt_input", "expected_message"),
    [
        (lambda mixes: mixes.drop(columns="naoh_molarity"), "naoh_molarity"),
        (lambda mixes: mixes.assign(fly_ash_kg=-1), "negative"),
        (lambda mixes: mixes.assign(age_days=0), "age_days is 0"),
        (lambda mixes: mixes.to_numpy(), "mixes table"),
    ],
)
def test_predict_rejects_invalid_mixes(model, multi_age_mixes, corrupt_input, expected_message):
    with pytest.raises(InputError, match=expected_message):
        model.predict(corrupt_input(multi_age_mixes))


def test_applicability_domain_reasons_and_nearest_rows(fixed_sum):
    domain = ApplicabilityDomain(fixed_sum)
    mix = fixed_sum.iloc[[100]].drop(columns=["naoh_solid_kg", "water_kg"])
    # Each mass is within its tested range, but no tested mix has all three maxima.
    max_paste_mix = mix.assign(**fixed_sum[["fly_ash_kg", "sodium_silicate_kg", "naoh_solution_kg"]].max())
    assert domain.describe_extrapolation(mix).item() == ""
    assert domain.describe_extrapolation(max_paste_mix).item().endswith("no tested mix has this combination")
    assert (
        "NaOH concentration (M) is outside 10 to 14"
        in domain.describe_extrapolation(mix.assign(naoh_molarity=16)).item()
    )
    assert "specimen" in domain.describe_extrapolation(mix.assign(specimen="cube")).item()
    assert domain.format_nearest_rows(fixed_sum.iloc[[100]], 2) in (["364, 365"], ["365, 364"])


def test_select_training_mixes_trial_source_and_imputed_rows(multi_age_mixes):
    trials = (
        multi_age_mixes.drop(columns="source").head(3).assign(curing_time_h=[8, 8, np.nan], curing_temp_c=80)
    )
    training_data, source = select_training_mixes(load_mixes("demo"), "strength_mpa", trials)
    assert (training_data.mixes.source == source).sum() == 3
    assert "trial 3" in training_data.selection_summary


def test_select_training_mixes_ambiguity_names_trial_columns(demo):
    with pytest.raises(InputError, match="trial_columns = "):
        select_training_mixes(demo, trial_mixes=pd.DataFrame({"FA": [400, 420], "CS": [30, 35]}))


@pytest.mark.slow
def test_strength_model_literature_rmse_and_coverage(literature):
    mixes = literature[get_fly_ash_only_mask(literature)]
    training_data = TrainingData(mixes[PROPORTION_COLUMNS], mixes.strength_mpa, mixes, "")
    splits = {
        "mix": make_group_folds(get_mix_ids(mixes), 5, seed=7),
        "source": make_source_folds(mixes, 5, seed=7),
    }
    scores = compute_coverage(compute_test_forecasts(StrengthModel(), training_data, splits, 0.9, seed=7))
    baselines = {"": MixTableRegressor(RandomForestRegressor())}
    baseline_result = fit_cases(baselines, {"": (mixes, splits["mix"])}, training_data, seed=7)
    assert scores.rmse["mix"] < 0.95 * compute_pooled_rmse(baseline_result.test_scores).iloc[0, 0]
    assert scores.coverage_pct.between(86, 95).all()


@pytest.mark.slow
def test_strength_model_demo_coverage_near_nominal(demo):
    training_data, _ = select_training_mixes(demo)
    splits = {"new mix": make_group_folds(get_mix_ids(training_data.mixes), 3, seed=0)}
    forecasts = compute_test_forecasts(StrengthModel(), training_data, splits, 0.9, seed=0)
    assert 84 < compute_coverage(forecasts).coverage_pct["new mix"] < 96


@pytest.mark.slow
def test_forecast_blends_with_missing_source_or_oxides(literature):
    train_indices, test_indices = make_group_folds(get_mix_ids(literature), 3, seed=0)[0]
    model = StrengthModel().fit(literature.iloc[train_indices], literature.strength_mpa.iloc[train_indices])
    blends = literature.iloc[test_indices].query("slag_kg > 0")
    widths = []
    for missing_columns in ([], ["source"], ["source", *OXIDE_COLUMNS]):
        forecast = model.forecast(blends.drop(columns=missing_columns))
        assert blends.strength_mpa.between(forecast.lower_mpa, forecast.upper_mpa).mean() > 0.84
        widths.append((forecast.upper_mpa - forecast.lower_mpa).mean())
    assert widths[0] < min(widths[1:])
    unseen_source_mixes = blends.drop(columns="source")
    cube_strength = model.predict(unseen_source_mixes.assign(specimen="cube"))
    cylinder_strength = model.predict(unseen_source_mixes.assign(specimen="cylinder"))
    assert (cylinder_strength < cube_strength).all()


def test_ensemble_weights_inverse_variance_and_shrinkage():
    initial_weights = np.full(3, 1 / 3)
    errors = np.random.default_rng(0).normal(0, [1, 2, 2], (20_000, 3))
    # The optimal weights for independent errors are proportional to their inverse variances.
    assert_allclose(fit_ensemble_weights(errors, 20_000, initial_weights), [4 / 6, 1 / 6, 1 / 6], atol=0.02)
    assert_allclose(fit_ensemble_weights(errors, 1, initial_weights), initial_weights, atol=0.06)


def test_calibrator_student_t_quantiles_for_few_groups():
    ones = np.ones(20_000)
    calibrator = ConformalCalibrator.fit(
        np.random.default_rng(0).normal(size=20_000), ones, ones, group_count=10
    )
    assert calibrator.compute_half_width(ones[:1], ones[:1], 0.9) == pytest.approx(1.833, rel=0.02)
    probability = calibrator.compute_exceedance_probability(np.array([1.833]), ones[:1], ones[:1])
    assert probability == pytest.approx(0.95, abs=0.005)


def test_cylinder_factor_uses_paired_results_only(fly_ash_mixes):
    cubes = fly_ash_mixes.head(45).assign(specimen="Cube 150")
    paired_mixes = pd.concat([cubes, cubes.assign(specimen="cyl")])
    strengths = np.repeat([40.0, 36.0], 45)
    assert estimate_cylinder_factor(paired_mixes, strengths) == pytest.approx(0.9**0.9 * 0.8**0.1)
    assert estimate_cylinder_factor(paired_mixes, strengths[::-1]) < 1
    unpaired_mixes = paired_mixes.assign(source=np.repeat(["a", "b"], 45))
    assert estimate_cylinder_factor(unpaired_mixes, strengths[::-1]) == pytest.approx(0.8)
    assert estimate_cylinder_factor(paired_mixes.drop(columns="specimen"), strengths) == 1


@pytest.mark.parametrize("ages", [(1, 3, 7, 14, 28, 56, 90), (*range(1, 30), 90)])
def test_predict_accurate_at_infrequent_age(ages):
    base_mixes = load_mixes("demo").query("source == 'synthetic D' and age_days == 28 and curing_time_h == 0")
    mixes = pd.concat([base_mixes.assign(age_days=age) for age in [*ages, *[28] * 5]])
    model = StrengthModel(intervals=False).fit(mixes, compute_true_strength(mixes))
    early_age_mixes = base_mixes.assign(age_days=3)
    assert_allclose(model.predict(early_age_mixes), compute_true_strength(early_age_mixes), rtol=0.08)


def test_oxide_source_ids_for_distinct_ashes_and_slag_blends(fly_ash_mixes):
    rng = np.random.default_rng(0)
    mixes = fly_ash_mixes.head(72).drop(columns="source")
    source_indices = np.arange(72) % 6
    mixes = mixes.assign(
        sio2_pct=rng.uniform(45, 60, 6)[source_indices], cao_pct=rng.uniform(2, 9, 6)[source_indices]
    )
    model = StrengthModel().fit(
        mixes, compute_true_strength(mixes) * rng.lognormal(0, 0.3, 6)[source_indices]
    )
    assert len(make_source_folds(mixes, 5, seed=0)) == 5
    unseen_source_mixes = mixes.assign(sio2_pct=mixes.sio2_pct + 1.5)
    assert model.is_new_source(unseen_source_mixes).all() and not model.is_new_source(mixes).any()
    assert (
        np.diff(model.predict_interval(unseen_source_mixes)).mean()
        > np.diff(model.predict_interval(mixes)).mean()
    )

    # Blends of one fly ash and one slag have different oxide analyses, but are one source.
    slag_fraction = np.linspace(0, 0.5, 72)
    blends = mixes.assign(
        fly_ash_kg=400 * (1 - slag_fraction),
        slag_kg=400 * slag_fraction,
        sio2_pct=55 - 20 * slag_fraction,
        cao_pct=3 + 38 * slag_fraction,
    )
    assert get_source_ids(blends).nunique() == 1


@pytest.mark.parametrize(
    ("column", "levels"),
    [("silicate_sio2_pct", (26, 33)), ("rest_time_h", (0, 48)), ("storage_temp_c", (15, 35))],
)
def test_fit_recovers_source_level_column_effect(fly_ash_mixes, column, levels):
    low_level_mixes, high_level_mixes = (fly_ash_mixes.head(30).assign(**{column: level}) for level in levels)
    strength = compute_true_strength(low_level_mixes)
    model = StrengthModel().fit(pd.concat([low_level_mixes, high_level_mixes]), np.r_[strength, strength + 8])
    effect = np.mean(model.predict(high_level_mixes) - model.predict(low_level_mixes))
    assert effect == pytest.approx(8, abs=2.5)


def test_predict_interval_insensitive_to_mass_rounding(fly_ash_mixes):
    mixes = fly_ash_mixes.iloc[[0] * 12].assign(
        naoh_molarity=[8, 10, 12, 14] * 3, curing_temp_c=np.repeat([50, 65, 80], 4)
    )
    mixes = mixes.assign(naoh_solution_kg=mixes.naoh_solution_kg + [0, 0.01, 0.01] * 4)
    model = StrengthModel().fit(mixes, compute_true_strength(mixes) + [0.5, -0.5] * 6)
    perturbed_mixes = mixes.assign(naoh_solution_kg=mixes.naoh_solution_kg + 0.1)
    assert_allclose(model.predict_interval(perturbed_mixes), model.predict_interval(mixes), atol=0.3)


@pytest.mark.slow
def test_strength_model_measured_slump_rmse_and_coverage(literature, literature_directory):
    slumps = pd.read_csv(
        get_third_party_directory("slump") / "BenchmarkingExampleData.csv", index_col="Idx_Sample"
    )
    sample_ids = pd.concat(
        map(pd.read_csv, fetch_literature_files()), ignore_index=True
    ).Idx_Sample.to_numpy()
    mixes = literature.assign(
        slump_mm=slumps["Slump - Target (mm)"].reindex(sample_ids[literature.index - 1]).to_numpy()
    )
    training_data, _ = select_training_mixes(mixes, "slump_mm")
    splits = {"": make_group_folds(get_mix_ids(training_data.mixes), 5, seed=0)}
    forecasts = compute_test_forecasts(StrengthModel(target="slump_mm"), training_data, splits, 0.9, 0)
    (scores,) = compute_coverage(forecasts).itertuples()
    assert scores.results == 72
    assert scores.rmse < 0.7 * training_data.y.std()
    assert scores.coverage_pct >= 86
    assert scores.width < 0.5 * 3.29 * training_data.y.std()  # half the mean baseline's 90% interval


def test_specimen_shape_spelling_variants():
    cylinders = pd.Series(["Cyl. 100x200", "Zylinder", "cilindro 15x30", "\uff43\uff59\uff4cinder"])
    assert set(get_specimen_shape(cylinders)) == {"cylinder"}
    assert set(get_specimen_shape(pd.Series(["150 mm CUBE", "Würfel", "cubo", "kubus"]))) == {"cube"}
    assert get_specimen_shape(pd.Series(["prism", None])).fillna("").tolist() == ["prism", ""]
