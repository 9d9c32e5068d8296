"""Notebooks in a real kernel, with cells that are edited, added and run out of order."""

import json
import os
import re
from collections import Counter
from urllib.parse import unquote

import nbformat
import pandas as pd
import pytest
import yaml
from conftest import ROOT, SHORT_PARAMETERS, read_code_cells
from jupyter_client.manager import start_new_kernel

from gpc_nb.cell_order import find_variables

pytestmark = pytest.mark.xdist_group("kernel")
ANFIS_CHAPTER = "06_ann_anfis_100_runs"
COMPARISON_CHAPTER = "08_fair_comparison"
PREDICTION_CHAPTER = "10_predict"


class CellExecutionError(Exception):
    pass


class KernelSession:
    """A Jupyter kernel, and the code cells of the chapter that is open in it."""

    def __init__(self):
        self.manager, self.client = start_new_kernel(env=os.environ | {"TQDM_DISABLE": "1"})

    def restart_kernel(self):
        self.manager.restart_kernel(now=True)
        self.client.wait_for_ready(60)

    def open_chapter(self, chapter, output_directory, **parameters):
        """Clear the namespace, and set the chapter's parameters: `SHORT_PARAMETERS`, then `parameters`."""
        self.chapter = chapter
        self.output_directory = output_directory
        self.cells = [cell.source for cell in read_code_cells(chapter)]
        short_parameters = {
            name: value
            for name, value in yaml.safe_load(SHORT_PARAMETERS).items()
            if f"\n{name} =" in self.cells[0]
        }
        self.run_cells("%reset -f", self.cells[0])
        self.set_parameters(**short_parameters | parameters, output_dir=str(output_directory))

    def set_parameters(self, **parameters):
        self.run_cells(*(f"{name} = {value!r}" for name, value in parameters.items()))

    def run_cells(self, *sources):
        """Run each of `sources` as a cell, and return the MIME bundle of every output."""
        messages = []
        for source in sources:
            reply = self.client.execute_interactive(source, output_hook=messages.append, timeout=300)[
                "content"
            ]
            if reply["status"] != "ok":
                raise CellExecutionError(f"{reply['ename']}: {reply['evalue']}")
        return [
            message["content"]["data"]
            for message in messages
            if message["msg_type"] in ("display_data", "execute_result")
        ]

    def find_cell_index(self, text):
        """Return the index of the first cell that contains `text`."""
        return next(index for index, source in enumerate(self.cells) if text in source)

    def find_cell(self, text):
        """Return the source of the first cell that contains `text`."""
        return self.cells[self.find_cell_index(text)]

    def run_through_cell(self, text):
        """Run from the imports up to and including the first cell that contains `text`."""
        return self.run_cells(*self.cells[1 : self.find_cell_index(text) + 1])

    def run_from_cell(self, text, skip_first=False):
        """Run the first cell that contains `text`, unless `skip_first`, and all later cells."""
        return self.run_cells(*self.cells[self.find_cell_index(text) + skip_first :])

    def evaluate_expression(self, expression):
        """Return the value of `expression` in the kernel. It must be JSON-serialisable."""
        (output,) = self.run_cells(f"import json; json.dumps({expression})")
        return json.loads(eval(output["text/plain"]))

    def read_run_record(self):
        return json.loads((self.output_directory / f"{self.chapter}_run.json").read_bytes())


@pytest.fixture(scope="module")
def kernel_session():
    session = KernelSession()
    yield session
    session.client.stop_channels()
    session.manager.shutdown_kernel(now=True)


def make_pipeline_source(column_count):
    """Return a cell that sets `models` to the ResNet and a ridge on the first `column_count` inputs."""
    return f"""
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
def select_columns(X):
    return X.iloc[:, :{column_count}]
models = {{
    "Custom": make_pipeline(FunctionTransformer(select_columns), Ridge()),
    "ResNet 6": models["ResNet 6"],
}}
"""


def compute_new_mix_rmse(kernel_session, output_directory, inserted_source):
    """Return chapter 08's new-mix RMSE by model, with `inserted_source` run after the `models` cell."""
    kernel_session.open_chapter(COMPARISON_CHAPTER, output_directory, iterations=20)
    kernel_session.run_through_cell("models = ")
    start_index = kernel_session.find_cell_index("models = ") + 1
    stop_index = kernel_session.find_cell_index("pooled_rmse(fits") + 1
    kernel_session.run_cells(inserted_source, *kernel_session.cells[start_index:stop_index])
    return kernel_session.evaluate_expression("rmse['new mix'].to_dict()")


def test_edited_function_changes_score_before_and_after_restart(kernel_session, tmp_path):
    one_input_rmse, six_input_rmse = (
        compute_new_mix_rmse(kernel_session, tmp_path, make_pipeline_source(column_count))["Custom"]
        for column_count in (1, 6)
    )
    kernel_session.restart_kernel()
    three_input_rmse = compute_new_mix_rmse(kernel_session, tmp_path, make_pipeline_source(3))["Custom"]
    assert one_input_rmse > three_input_rmse > six_input_rmse


def test_patched_model_class_changes_scores_only_while_patched(kernel_session, tmp_path):
    patch_prefix = 'from gpc_nb import ResNet; models = {"ResNet 6": models["ResNet 6"]}; ResNet.hidden = '
    narrow_rmse, default_rmse, repeated_narrow_rmse = (
        compute_new_mix_rmse(kernel_session, tmp_path, patch_prefix + widths)
        for widths in ("(4, 4)", "(128, 256, 256)", "(4, 4)")
    )
    kernel_session.run_cells("ResNet.hidden = (128, 256, 256)")
    assert narrow_rmse == repeated_narrow_rmse != default_rmse


def test_custom_model_hyperparameters_are_validated(kernel_session, tmp_path):
    with pytest.raises(CellExecutionError, match="'alpha' parameter of Ridge"):
        compute_new_mix_rmse(
            kernel_session, tmp_path, make_pipeline_source(1) + "models['Invalid'] = Ridge(alpha=-5)"
        )


def test_custom_model_with_lambda_is_scored_and_described(kernel_session, tmp_path):
    kernel_session.open_chapter(COMPARISON_CHAPTER, tmp_path, iterations=20, folds=2)
    kernel_session.run_through_cell("mixes = load_mixes")
    kernel_session.run_cells(
        "mixes = mixes.head(40).drop(columns='fine_aggregate_kg')",
        "original_models = models",
        make_pipeline_source(1),
        "models = original_models | {'Squares': make_pipeline(FunctionTransformer(lambda X: X**2), Ridge())}",
    )
    kernel_session.run_from_cell("mixes = load_mixes", skip_first=True)
    assert "Squares" in pd.read_csv(tmp_path / f"{COMPARISON_CHAPTER}.csv").model.tolist()
    assert "Squares (FunctionTransformer, then Ridge)" in kernel_session.read_run_record()["method"]


def test_run_record_matches_results_after_edits(kernel_session, tmp_path, fixed_sum):
    kernel_session.open_chapter(ANFIS_CHAPTER, tmp_path)
    kernel_session.run_through_cell("mixes = load_mixes")
    kernel_session.run_cells("mixes = mixes[mixes.naoh_molarity > 10]")
    kernel_session.run_from_cell("mixes = load_mixes", skip_first=True)
    row_ids = pd.read_csv(tmp_path / f"{ANFIS_CHAPTER}_predictions.csv").row
    assert set(row_ids) == set(fixed_sum.index[fixed_sum.naoh_molarity > 10])
    original_record = kernel_session.read_run_record()
    assert original_record["data"]["rows"] == 140 and original_record["data"]["synthetic"]

    # Parameter values that no fit has used yet do not change the run record.
    original_paths = set(tmp_path.iterdir())
    data_path = tmp_path.parent / "user_mixes.csv"
    fixed_sum.drop(columns="source").head(60).to_csv(data_path, index=False)
    kernel_session.set_parameters(runs=4, seed=5, data=str(data_path), radius=0.9)
    kernel_session.run_cells(
        "# Parameters\nmy_limit = 3\nrun = 1", kernel_session.cells[1], kernel_session.cells[-1]
    )
    assert set(tmp_path.iterdir()) == original_paths and len(original_paths) >= 16
    assert kernel_session.read_run_record() | {"seconds": 0} == original_record | {"seconds": 0}
    assert original_record["answer"].startswith("Over 6 splits")

    kernel_session.run_from_cell("models = ")
    record = kernel_session.read_run_record()
    assert record["answer"].startswith("Over 4 splits")
    assert "4 shared random 70/30 splits of 60" in record["method"]
    expected_parameters = {"runs": 4, "seed": 5, "data": "user_mixes.csv", "radius": 0.9}
    assert record["parameters"].items() >= expected_parameters.items()
    assert not record["data"]["synthetic"]
    assert len(pd.read_csv(tmp_path / f"{ANFIS_CHAPTER}_runs.csv")) == 2 * 4

    # With a new `page` and only the last cell run, the record still lists the files of these results.
    kernel_session.run_cells(kernel_session.find_cell("page = Chapter"), kernel_session.cells[-1])
    assert set(tmp_path.iterdir()) == original_paths | {tmp_path / "previous"}
    assert kernel_session.read_run_record()["figures"] == record["figures"]


def test_patched_metric_changes_scores_only_while_patched(kernel_session, tmp_path):
    kernel_session.open_chapter(ANFIS_CHAPTER, tmp_path)
    kernel_session.run_through_cell("fits = ")
    original_scores = kernel_session.evaluate_expression("scores.r2.tolist()")
    kernel_session.run_cells(
        "import gpc_nb.evaluation.cross_validation as module; original_score = module.compute_scores",
        "module.compute_scores = lambda *arguments: original_score(*arguments)._replace(r2=-7)",
        kernel_session.find_cell("fits = "),
        "module.compute_scores = original_score",
    )
    assert set(kernel_session.evaluate_expression("scores.r2.tolist()")) == {-7}
    kernel_session.run_cells(kernel_session.find_cell("fits = "))
    assert kernel_session.evaluate_expression("scores.r2.tolist()") == original_scores


def test_stale_cell_error_names_cell_to_rerun(kernel_session, tmp_path):
    kernel_session.open_chapter(ANFIS_CHAPTER, tmp_path)
    kernel_session.run_from_cell("import pandas")
    original_record = kernel_session.read_run_record()
    kernel_session.run_cells("unfiltered_scores = scores", "mixes = mixes[mixes.naoh_molarity > 10]")
    for cell_index in (
        kernel_session.find_cell_index("fits = "),
        kernel_session.find_cell_index("figure5"),
        -1,
    ):
        with pytest.raises(
            CellExecutionError, match=r"`mixes` has changed since .* begins `training_data = select\(`"
        ):
            kernel_session.run_cells(kernel_session.cells[cell_index])
    assert kernel_session.read_run_record() == original_record

    kernel_session.run_cells(kernel_session.find_cell("training_data = select"))
    with pytest.raises(CellExecutionError, match=r"begins `splits = RandomSplits"):
        kernel_session.run_cells(kernel_session.cells[-1])
    kernel_session.run_from_cell("fits = ")
    assert kernel_session.read_run_record()["data"]["rows"] == 140
    assert not list(tmp_path.glob("*wiring*"))  # the architecture figure was not drawn again
    for _ in range(2):
        assert kernel_session.evaluate_expression("unfiltered_scores.r2.mean() - scores.r2.mean()") != 0

    kernel_session.run_cells("models['ANFIS'].set_params(radius=0.9)")
    with pytest.raises(CellExecutionError, match="`models` has changed"):
        kernel_session.run_cells(kernel_session.cells[-1])


def test_run_record_rejects_stale_figure(kernel_session, tmp_path):
    kernel_session.open_chapter(ANFIS_CHAPTER, tmp_path)
    kernel_session.run_from_cell("import pandas")
    kernel_session.set_parameters(runs=4)
    kernel_session.run_cells(kernel_session.find_cell("fits = "))
    with pytest.raises(
        CellExecutionError, match=r"other inputs since the cell that begins `page.show_table\("
    ):
        kernel_session.run_cells(kernel_session.cells[-1])


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name[:2])
def test_shared_variables_have_one_assigning_cell(path):
    """Otherwise a cell that is run again could read the value that a later cell assigned."""
    inputs, outputs = zip(*(find_variables(cell.source) for cell in read_code_cells(path.stem)), strict=True)
    assignment_counts = Counter(name for names in outputs for name in names)
    assert [name for name in set().union(*inputs) if assignment_counts[name] > 1] == []


def test_interrupt_stops_workers_and_keeps_kernel_usable(kernel_session, tmp_path):
    kernel_session.open_chapter("03_table5_cross_validation", tmp_path, iterations=10_000_000)
    kernel_session.run_through_cell("training_data = select")
    kernel_session.run_cells("import os, threading; del os.environ['TQDM_DISABLE']")
    thread_count = kernel_session.evaluate_expression("threading.active_count()")

    def handle_progress_message(message):
        text = message["content"]["text"] if message["content"].get("name") == "stdout" else ""
        if re.search(r"Fitting: .* elapsed, [\d:]+ remaining", text):
            kernel_session.manager.interrupt_kernel()

    source = kernel_session.find_cell("fits = ")
    reply = kernel_session.client.execute_interactive(source, output_hook=handle_progress_message, timeout=60)
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    kernel_session.run_cells("os.environ['TQDM_DISABLE'] = '1'")
    # tqdm's monitor thread may remain.
    assert kernel_session.evaluate_expression("threading.active_count()") <= thread_count + 1
    kernel_session.set_parameters(iterations=5)
    kernel_session.run_cells(kernel_session.find_cell("networks = "), source)
    assert kernel_session.evaluate_expression("len(fits.test_scores)") == 9


def test_prediction_chapter_accepts_dataframes_and_embeds_explorer(kernel_session, tmp_path):
    kernel_session.open_chapter(PREDICTION_CHAPTER, tmp_path)
    kernel_session.run_cells(
        "import gpc_nb; data = gpc_nb.load_mixes('demo').head(40); new_mixes = data.head(3)"
    )
    outputs = kernel_session.run_through_cell("page.show_explorer")
    assert len(pd.read_csv(tmp_path / f"{PREDICTION_CHAPTER}.csv")) == 3
    assert any("<iframe" in output.get("text/html", "") for output in outputs)


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name[:2])
def test_links_and_citations_are_plain_markdown_and_resolve(path):
    prose = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((.*?)\)", prose)
    bibliography = (ROOT / "book" / "references.bib").read_text("utf-8")
    assert not re.search(r"\{[a-z:]+\}`", prose)
    for link in links:
        if link.startswith("https://doi.org/"):
            assert f"doi = {{{unquote(link.removeprefix('https://doi.org/'))}}}" in bibliography
        else:
            assert path.with_name(link).is_file()
