"""The manuscript draft about the data in use. A section without results is omitted."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpc_nb.data.labels import get_display_name
from gpc_nb.data.schema import TARGET
from gpc_nb.report.documents import Document
from gpc_nb.report.run_record import RunRecord
from gpc_nb.text import join_with_and


class Section(NamedTuple):
    """The results of one chapter on one subject."""

    chapter: str
    heading: str
    #: By the part of each result's file name, the sentence that follows its number. A table ends in `.csv`.
    results: dict[str, str]
    limitation: str = ""


DATA_SECTION = Section(
    "01_data",
    "Data",
    {
        "_reasons.csv": "gives the reasons for the exclusions.",
        "_summary.csv": "summarises the numeric inputs and responses.",
        "_levels.csv": "gives the levels of the categorical inputs.",
        "_correlations": "shows the correlations.",
    },
    "The results hold for the tested materials, and within the tested range of each input.",
)
HYPERPARAMETER_SECTION = Section("12_explain", "", {"_hyperparameters.csv": "lists the hyperparameters."})
RESULT_SECTIONS = [
    Section(
        "12_explain",
        "Comparison of the models",
        {
            ".csv": "compares the models on their training and test rows.",
            "_parity": "sets the test predictions against the measured values.",
            "_taylor": "compares their spread and correlation for all the models.",
        },
        "The models were ranked on the same folds that scored them, so the lowest error is slightly "
        "optimistic, and the differences between the models were not tested.",
    ),
    Section(
        "10_predict",
        "Prediction intervals",
        {
            "_coverage.csv": "gives the test error of the ensemble and the coverage of its intervals.",
            "_intervals": "shows the interval of each test result.",
        },
        "The coverage of the prediction intervals is an average over the test results, and can be lower for "
        "one mix or source.",
    ),
    Section(
        "12_explain",
        "Effects of the inputs",
        {
            "_shap.csv": "ranks the inputs by their SHAP values.",
            "_shap_summary": "shows the distribution of those values.",
            "_shap_dependence": "plots them against the inputs.",
            "_effects.csv": "gives the change in the mean prediction over each input's range.",
        },
        "SHAP values describe the model, and do not establish causes. The effect of one input can be "
        "attributed to another that is correlated with it.",
    ),
    Section(
        "12_explain",
        "Explicit equation",
        {
            "_ranges.csv": "defines the symbols of the fitted equation, in which y is the response.",
            "_anova.csv": "tests each term.",
            "_contours": "shows the response surface.",
        },
    ),
    Section(
        "11_design",
        "Proposed mixes",
        {
            "_mixes.csv": "lists the recommended mixes.",
            "_frontier": "shows the candidates of the search.",
            "_next.csv": "lists the mixes that are proposed for the next trials.",
        },
        "The properties of the proposed mixes are predictions, which trial batches must confirm.",
    ),
]
#: The subsections of the methods, by chapter.
METHOD_HEADINGS = {
    "12_explain": "Models and validation",
    "10_predict": "Prediction intervals",
    "11_design": "Mix design",
}
METRICS_MARKDOWN = r"""For $n$ measured values $y_i$ with the mean $\bar y$, and their predictions $\hat y_i$,
the coefficient of determination, the root mean square error, the mean absolute error and the mean absolute
percentage error are

$$R^2 = 1 - \frac{\sum_{i=1}^{n} \left(y_i - \hat y_i\right)^2}{\sum_{i=1}^{n} \left(y_i - \bar y\right)^2}$$

$$\text{RMSE} = \sqrt{\frac{1}{n} \sum_{i=1}^{n} \left(y_i - \hat y_i\right)^2}$$

$$\text{MAE} = \frac{1}{n} \sum_{i=1}^{n} \left| y_i - \hat y_i \right|$$

$$\text{MAPE} = \frac{100}{n} \sum_{i=1}^{n} \left| \frac{y_i - \hat y_i}{y_i} \right|$$

The index a20 is the fraction of the results for which $y_i / \hat y_i$ is between 0.8 and 1.2. Each metric is
computed on the predictions of all folds together."""
#: The software whose versions the methods give, with its usual spelling.
SOFTWARE_NAMES = {
    "gpc-nb": "gpc-nb",
    "python": "Python",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "scikit-learn": "scikit-learn",
    "xgboost": "XGBoost",
    "shap": "shap",
    "statsmodels": "statsmodels",
}


def _find_results(section: Section, records: Mapping[str, RunRecord]) -> dict[str, str]:
    """Return the sentence of each of the section's results that its run record has, by file name."""
    record = records.get(section.chapter, {"tables": {}, "figures": {}})
    names = {*record["figures"], *(name for name, table in record["tables"].items() if "printed" in table)}
    return {
        section.chapter + part: text
        for part, text in section.results.items()
        if section.chapter + part in names
    }


def _add_results(
    document: Document, section: Section, records: Mapping[str, RunRecord], lead: str = ""
) -> None:
    """Append one paragraph that cites each of the section's results, and then the results."""
    sentences = [document.format_text(lead)]
    blocks = []
    for name, text in _find_results(section, records).items():
        record = records[section.chapter]
        entry = (record["tables"] | record["figures"])[name]
        caption = entry["caption"].removesuffix(f" This run: {record['data']['description']}.")
        if name in record["tables"]:
            reference, block = document.format_table(entry, caption)
        else:
            reference, block = document.format_figure(name, caption)
        sentences.append(f"{reference} {document.format_text(f'{text} {entry.get("statement", "")}')}")
        blocks.append(block)
    document.blocks += [" ".join(sentences).strip(), *blocks]


def _describe_software(records: Sequence[RunRecord]) -> str:
    versions = dict.fromkeys(
        f"{label} {record['versions'][name]}"
        for name, label in SOFTWARE_NAMES.items()
        for record in records
        if name in record["versions"]
    )
    seeds = dict.fromkeys(record["parameters"]["seed"] for record in records)
    return (
        f"The analysis used {join_with_and(versions)}, with the random seed {join_with_and(seeds)}. "
        "scikit-learn is described by Pedregosa et al. (2011)."
    )


def compose_manuscript(all_records: Sequence[RunRecord], bibliography_path: Path) -> Document:
    """Return the draft: data, methods, results, limitations and references."""
    records = {record["chapter"]: record for record in all_records}
    data = all_records[0]["data"]
    target = get_display_name(all_records[0]["parameters"].get("target", TARGET))
    is_synthetic = any(record["data"]["synthetic"] for record in all_records)
    document = Document(
        f"Predicting {target} from {data['description']}", bibliography_path, is_synthetic=is_synthetic
    )
    sections = [section for section in RESULT_SECTIONS if _find_results(section, records)]
    chapters = [name for name in METHOD_HEADINGS if name in {section.chapter for section in sections}]

    document.add_heading("Data")
    origin = f"This study uses {data['description']}. {data.get('credit', '')}"
    _add_results(document, DATA_SECTION, records, f"{origin} {records.get('01_data', {}).get('method', '')}")

    document.add_heading("Methods")
    for chapter in chapters:
        document.add_heading(METHOD_HEADINGS[chapter], 2)
        if chapter == HYPERPARAMETER_SECTION.chapter:
            _add_results(document, HYPERPARAMETER_SECTION, records, records[chapter]["method"])
        else:
            document.add_paragraph(records[chapter]["method"])
    if {"10_predict", "12_explain"} & {*chapters}:
        document.add_heading("Metrics", 2)
        document.blocks.append(METRICS_MARKDOWN)
    document.add_heading("Software", 2)
    document.add_paragraph(_describe_software([records[name] for name in chapters] or all_records))

    if sections:
        document.add_heading("Results")
    for section in sections:
        document.add_heading(section.heading, 2)
        _add_results(document, section, records)

    document.add_heading("Limitations")
    limitations = [section.limitation for section in [DATA_SECTION, *sections]]
    document.add_paragraph(" ".join(["The data are synthetic."] * is_synthetic + limitations))
    document.add_references()
    return document
