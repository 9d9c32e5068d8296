"""Decide from its provenance what may go into `html/`, and make the public form of pages and run records.

A result counts as computed from every input of its chapter, unless the chapter declared it independent of
some. Only results with no private input are copied to the site. No output is searched for text to remove.
"""

import copy
import csv
import io
import json
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_output

from gpc_nb.book.notebooks import get_parameters_cell, read_parameter_values, write_parameter_values
from gpc_nb.parameters import PRIVATE_PARAMETERS
from gpc_nb.report.run_record import RunRecord, list_output_files, redact_parameter_value
from gpc_nb.report.tables import encode_for_excel
from gpc_nb.text import escape_markdown, join_with_and

#: Replaces the value of a parameter on a page and in a public run record.
NOT_PUBLISHED = "not published"


def find_private_inputs(parameters: Mapping[str, Any], declared_public: Collection[str]) -> list[str]:
    """Return the `PRIVATE_PARAMETERS` that are set. A `batch_mix` that selects a listed mix is public."""
    return [
        name
        for name in PRIVATE_PARAMETERS
        if name not in declared_public
        and parameters.get(name)
        and (name != "batch_mix" or isinstance(parameters[name], dict))
    ]


@dataclass(frozen=True)
class Publication:
    """The public form of one executed chapter."""

    notebook: nbformat.NotebookNode
    record: RunRecord
    private_inputs: list[str]

    @property
    def is_wholly_public(self) -> bool:
        """Return whether the manuscript and the explorer may show all that they take from this chapter."""
        entries = [*self.record["tables"].values(), *self.record["figures"].values()]
        manuscript_entries = [entry for entry in entries if not entry.get("by_row")]
        return not self.private_inputs and not any(map(self._get_privacy_reason, manuscript_entries))

    def _get_privacy_reason(self, provenance: Mapping[str, Any]) -> str | None:
        """Return why a result with this provenance is private, or None if it is public."""
        if inputs := [
            name for name in self.private_inputs if name not in provenance.get("independent_of", ())
        ]:
            return f"it was computed from your {join_with_and(inputs)}"
        if not self.record["data"]["publishable"] and (provenance.get("by_row") or provenance.get("private")):
            return "it could reveal individual rows of the data"
        return None

    def _make_public_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Redact local paths. With a private input, also redact text and mappings, which could reveal it."""
        public = {name: redact_parameter_value(name, value) for name, value in parameters.items()}
        for name, value in public.items():
            is_safe = value is None or isinstance(value, Real) or name in ("data", "output_dir")
            if self.private_inputs and not is_safe:
                public[name] = NOT_PUBLISHED
        return public

    def make_record(self) -> dict[str, Any]:
        """Return the run record with only its public results."""
        record = self.record
        public = {key: record[key] for key in ("chapter", "versions", "seconds", "topic") if key in record}
        if reason := self._get_privacy_reason(record):
            note = f"The result of {record['chapter']} is in results/, and is not published: {reason}."
            public |= {"answer": note, "method": note, "parameters": {"seed": record["parameters"]["seed"]}}
            public["data"] = {key: record["data"][key] for key in ("description", "synthetic", "publishable")}
        else:
            public |= {key: record[key] for key in ("answer", "method", "finding", "data") if key in record}
            public |= record.get("in_public", {}) if self.private_inputs else {}
            public["parameters"] = self._make_public_parameters(record["parameters"])
        for kind in ("tables", "figures"):
            public[kind] = {
                name: entry for name, entry in record[kind].items() if not self._get_privacy_reason(entry)
            }
        return public

    def _get_output_provenance(self, output: nbformat.NotebookNode) -> Mapping[str, Any] | None:
        """Return what `Chapter` declared of a cell's output, or None if other code displayed it."""
        if "private" in (metadata := output.get("metadata", {})):
            return metadata
        if "topic" not in self.record:  # the first format marked only a table, with the name of its file
            return self.record["tables"].get(metadata.get("file"), {})
        return None

    def make_page(self) -> nbformat.NotebookNode:
        """Return the notebook with its public outputs, and a note in each cell that has private ones."""
        page = copy.deepcopy(self.notebook)
        parameters_cell = get_parameters_cell(page)
        values = read_parameter_values(parameters_cell)
        public_values = self._make_public_parameters(values)
        write_parameter_values(
            parameters_cell, {name: value for name, value in public_values.items() if value != values[name]}
        )
        parameters_cell.metadata.tags = []

        has_private_columns = self.record["data"].get("has_unused_columns")
        for cell in (cell for cell in page.cells if cell.cell_type == "code"):
            public_outputs = []
            reasons = []
            locations = []
            for output in (output for output in cell.outputs if output.get("name") != "stderr"):
                provenance = self._get_output_provenance(output)
                reason = self._get_privacy_reason({"by_row": True} if provenance is None else provenance)
                if provenance is None and has_private_columns:
                    reason = reason or "it could show the columns of the data that are not used"
                if reason:
                    reasons.append(reason)
                    locations += (
                        [f"results/{provenance['file']}"] if provenance and "file" in provenance else []
                    )
                else:
                    public_outputs.append(output)
            if reasons:
                locations.append(f"notebooks/{self.record['chapter']}.ipynb")
                note = (
                    f"A result here is not published: {reasons[0]}. "
                    f"Your build has it in {join_with_and(locations)}."
                )
                public_outputs.append(
                    new_output("display_data", {"text/markdown": f"*{escape_markdown(note)}*"})
                )
            cell.outputs = public_outputs
        return page


def list_public_files(public_record: RunRecord) -> set[str]:
    """Return the files of `public_record`. A vector PDF has exact points, so it counts as row data."""
    names = list_output_files(public_record)
    return {name for name in names if public_record["data"]["publishable"] or not name.endswith(".pdf")}


def copy_public_files(public_record: RunRecord, results_directory: Path, public_directory: Path) -> None:
    """Copy a chapter's public files, without the columns that the chapter declared private."""
    for name in list_public_files(public_record):
        if private_indices := public_record["tables"].get(name, {}).get("private_columns"):
            text = io.StringIO()
            for row in csv.reader(io.StringIO((results_directory / name).read_text("utf-8-sig"))):
                cells = [cell for index, cell in enumerate(row) if index not in private_indices]
                csv.writer(text, lineterminator="\n").writerow(cells)
            (public_directory / name).write_bytes(encode_for_excel(text.getvalue()))
        else:
            shutil.copyfile(results_directory / name, public_directory / name)
    record_path = public_directory / f"{public_record['chapter']}_run.json"
    record_path.write_text(json.dumps(public_record, indent=1), encoding="utf-8")
