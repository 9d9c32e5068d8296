"""Compare the explorer, opened from disk in Chromium, with the model that it was computed from."""

import re
import shlex
import warnings
from contextlib import contextmanager
from itertools import product
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT, run_cells, shorten_training

from gpc_nb import Chapter, StrengthModel, load_mixes
from gpc_nb.data import get_axis_label
from gpc_nb.design import MixSpecification
from gpc_nb.report import make_explorer
from gpc_nb.report.explorer import render_explorer
from gpc_nb.strength import ApplicabilityDomain

SOURCE_WITH_MARKUP = "</script><b>ash"
STRENGTH_LABEL = "Compressive strength (MPa)"


@pytest.fixture(scope="module")
def chapters(tmp_path_factory):
    """Run chapters 10 and 11, and return their namespaces and the path of the latter's explorer."""
    output_directory = tmp_path_factory.mktemp("explorer")
    mixes = load_mixes("demo").query("source == 'synthetic C'").assign(source=SOURCE_WITH_MARKUP)
    (command,) = re.findall(r"```bash\n(.*?)```", read_prose(), re.DOTALL)
    parameters = {"data": mixes} | yaml.safe_load(shlex.split(command)[-1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Chapter, "show_figure", lambda *_, **__: None)
        shorten_training(patch)
        prediction = run_cells("10_predict", output_directory, **parameters)
        design = run_cells("11_design", output_directory, **parameters)
    explorer_path = output_directory / "11_design_explorer.html"
    return SimpleNamespace(explorer_path=explorer_path, prediction=prediction, design=design)


def read_prose():
    cells = nbformat.read(ROOT / "notebooks" / "10_predict.ipynb", 4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


@contextmanager
def open_explorer(browser, url):
    with browser.new_context(viewport={"width": 360, "height": 700}, offline=True) as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
        page.goto(url)
        yield page
        assert not errors


@pytest.fixture
def page(chapters, browser):
    with open_explorer(browser, chapters.explorer_path.as_uri()) as page:
        yield page


def read_results(page):
    """Return the numbers in each cell of the results table, by the row's label."""
    rows = (row.split("\t") for row in page.locator("#results tr").all_inner_texts()[1:])
    return {
        name: [list(map(float, re.findall(r"-?[\d.]+", cell))) for cell in cells] for name, *cells in rows
    }


def type_mix(page, mix):
    for name, value in mix.items():
        control = page.get_by_label(get_axis_label(name), exact=True)
        control.select_option(value) if isinstance(value, str) else control.fill(f"{value:g}")


def read_mix(page):
    return dict(page.evaluate("[...readMix()]"))


def make_study():
    """Return a factorial study with a category, markup in a header, and added water."""
    rows = product([0, 0.5, 1, 1.5], [8, 12], ["river", "<b>crushed"], [0, 20], [7, 28])
    table = pd.DataFrame(
        rows,
        columns=["</script> fibre (%)", "NaOH molarity", "Sand type", "Extra water (kg/m3)", "Age (days)"],
    )
    fibre, molarity, sand, water, age = (values for _, values in table.items())
    noise = np.random.default_rng(0).normal(0, 1.5, len(table))
    strength = 15 + 8 * fibre + molarity + 4 * (sand == "river") - 0.2 * water + 3 * np.log(age) + noise
    return load_mixes(table.assign(**{"Fly ash (kg/m3)": 400, "Compressive strength (MPa)": strength}))


@pytest.mark.parametrize(
    ("name", "test_rmse_mpa"), [("factorial", 1.5), pytest.param("literature", 6.7, marks=pytest.mark.slow)]
)
def test_typed_mixes_agree_with_model_and_keep_constraints(name, test_rmse_mpa, browser, tmp_path, request):
    mixes = request.getfixturevalue(name) if name == "literature" else make_study()
    model = StrengthModel().fit(mixes, mixes.strength_mpa)
    explorer = make_explorer([model], mixes, MixSpecification(required_mpa=0), level=0.9, seed=0)
    (path := tmp_path / "explorer.html").write_bytes(render_explorer(explorer))
    rng = np.random.default_rng(1)
    ranges = {item["name"]: item for item in explorer["inputs"]}
    typed_mixes = []
    actual = []
    with open_explorer(browser, path.as_uri()) as page:
        initial_mix = read_mix(page)
        assert not page.inner_text("#warning")
        assert not ApplicabilityDomain(mixes).describe_extrapolation(pd.DataFrame([initial_mix])).item()
        for _ in range(30):
            changes = {
                key: str(rng.choice(ranges[key]["levels"]))
                if "levels" in ranges[key]
                else round(rng.uniform(ranges[key]["min"], ranges[key]["max"]), 2)
                for key in map(str, rng.choice(list(ranges), 3, replace=False))
            }
            page.get_by_role("button", name="Reset").click()
            type_mix(page, changes)
            typed_mixes.append(initial_mix | changes)
            actual.append(read_results(page)[STRENGTH_LABEL][0] or [np.nan] * 3)
        curves = page.evaluate(
            """(mixes) => ["extra_water_kg", "age_days"].map((name) => mixes.map((mix) =>
              [7, 10, 15, 20].map((value) => forecastResponse(
                content.responses[0], new Map(Object.entries(mix)).set(name, value))?.predicted ?? 0)))""",
            typed_mixes,
        )
    with warnings.catch_warnings(action="ignore"):
        expected = model.forecast(pd.DataFrame(typed_mixes)).to_numpy()
    assert (np.isnan(actual) == np.isnan(expected)).all()
    errors = np.sqrt(np.nanmean((actual - expected) ** 2, axis=0))
    assert errors[0] < test_rmse_mpa / 4 and errors.max() < test_rmse_mpa / 2
    assert (np.diff(curves[0]) <= 0).all() and (np.diff(curves[1]) >= 0).all()


def test_explorer_of_categories_alone(browser, tmp_path):
    table = pd.DataFrame(
        product(["river", "crushed", "dune"], ["pan", "drum", "hand"]), columns=["Sand", "Mixer"]
    )
    mixes = load_mixes(table.assign(**{"CS (MPa)": [30, 33, 25, 35, 38, 31, 22, 27, 18]}))
    model = StrengthModel().fit(mixes, mixes.strength_mpa)
    explorer = make_explorer([model], mixes, MixSpecification(required_mpa=0), level=0.9, seed=0)
    (path := tmp_path / "explorer.html").write_bytes(render_explorer(explorer))
    with open_explorer(browser, path.as_uri()) as page:
        type_mix(page, {"Sand": "crushed", "Mixer": "drum"})
        assert read_results(page)[STRENGTH_LABEL][0][0] == pytest.approx(model.predict(mixes)[4], abs=0.2)
        assert "nan" not in page.inner_text("#accuracy")


def test_totals_agree_with_python(page, chapters):
    type_mix(page, {"naoh_molarity": 13, "naoh_solution_kg": 61, "slag_kg": 90, "sodium_silicate_kg": 111})
    problem = chapters.design["problem"]
    mix = problem.space.add_context(
        pd.DataFrame([read_mix(page)]).reindex(columns=problem.space.variables, fill_value=0)
    )
    results = read_results(page)
    assert results["CO₂ (kg/m³)"][0][0] == pytest.approx(problem.evaluate_mixes(mix).co2_kg[0], abs=0.06)
    assert results[get_axis_label("yield_litres")][0][0] == pytest.approx(mix.yield_litres[0], abs=0.06)
    assert len(results["Slump (mm)"][0]) == 3


@pytest.mark.parametrize(
    ("mix", "expected_warning", "has_prediction"),
    [
        ({"naoh_molarity": 17}, "NaOH concentration (M) is outside", True),
        ({"naoh_molarity": 40}, "NaOH concentration (M) is outside", False),
        ({"sodium_silicate_kg": 0, "naoh_solution_kg": 0}, "Total activator is outside", False),
        ({"slag_kg": -5}, "Slag (kg/m³) is outside", False),
    ],
)
def test_warning_names_input_outside_its_range(page, mix, expected_warning, has_prediction):
    type_mix(page, mix)
    assert expected_warning in page.inner_text("#warning")
    assert bool(read_results(page)[STRENGTH_LABEL][0]) == has_prediction


def test_curing_temperature_is_ignored_without_heat_curing(page):
    forecasts = []
    for temp_c in (23, 400):
        type_mix(page, {"curing_temp_c": temp_c})
        forecasts.append(
            page.evaluate("forecastResponse(content.responses[0], readMix().set('curing_time_h', 0))")
        )
    assert forecasts[0] and forecasts[0] == forecasts[1]


def test_blank_input_gives_no_prediction(page):
    page.get_by_label("Slag (kg/m³)", exact=True).fill("")
    assert "enter a number for Slag" in page.inner_text("#warning") and "no prediction" in page.inner_text(
        "#answer"
    )


def test_pinned_mix_and_url_under_keyboard_input(page, browser):
    (initial_forecast,) = read_results(page)[STRENGTH_LABEL]
    page.get_by_role("button", name="Pin this mix").press("Enter")
    page.get_by_label("Slider for Slag").press("End")
    results = read_results(page)
    current_forecast, pinned_forecast, (change,) = results[STRENGTH_LABEL]
    assert pinned_forecast == initial_forecast != current_forecast and "Slag (kg/m³)" in results
    assert change == pytest.approx(current_forecast[0] - pinned_forecast[0], abs=0.11)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    with open_explorer(browser, page.evaluate("location.href")) as other_page:
        assert read_results(other_page)[STRENGTH_LABEL] == [current_forecast]


def test_design_loads_into_controls_with_batch_sheet(page, chapters):
    mix = chapters.design["recommended_mixes"].iloc[0]
    page.select_option("#designs", index=1)
    assert read_mix(page)["slag_kg"] == mix.slag_kg
    assert read_results(page)[STRENGTH_LABEL][0][0] == pytest.approx(mix.predicted_mpa, abs=2)
    sheet = page.frame_locator("#sheet")
    sheet.get_by_text(f"{mix.slag_kg / 20:.3f}").first.wait_for()
    page.evaluate("() => { getElement('sheet').contentWindow.print = () => (window.isPrinted = true); }")
    page.get_by_role("button", name="Print the batch sheet").click()
    assert page.evaluate("window.isPrinted")
    page.locator("#design-chart circle.current").last.dispatch_event("click")
    sheet.get_by_role("heading", name="Pareto front 1,").wait_for()


def test_source_name_stays_text_and_file_is_small(page, chapters):
    assert SOURCE_WITH_MARKUP in page.inner_text("#basis") and "RMS" in page.inner_text("#accuracy")
    assert chapters.explorer_path.stat().st_size < 1e6


def test_prediction_chapter_example_command_sets_mix(chapters):
    query_mix = chapters.prediction["query_mixes"].iloc[0]
    assert query_mix[["slag_kg", "naoh_molarity", "specimen"]].tolist() == [105, 11, "cube"]
