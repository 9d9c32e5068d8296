"""Which results a build copies to `html/`, on a book of one small chapter."""

from pathlib import Path

import book_helpers
import nbformat
from book_helpers import add_chapters, read_files

from gpc_nb.book import notebooks

# pytest finds fixtures by their names in the module.
run_build = book_helpers.run_build
stub_renderer = book_helpers.stub_renderer


PRIVATE_CHAPTER_CODE = """from gpc_nb import Chapter, load_mixes
from gpc_nb.errors import UnsupportedDataError
mixes = load_mixes(data)
page = Chapter("01_data", output_dir, mixes)
if seed:
    raise UnsupportedDataError(f"Invalid prices: {prices}")
print(prices)
page.show_table(mixes.head(1).assign(price=prices["slag_kg"]), "", f"At {prices}.")
with page.independent_of("prices"):
    page.show_table(mixes.describe(), "summary", "Declared public.")
text = str(prices)
page.write_run_record(text, text, finding=text, rows=mixes, settings={"seed": 0, "cost": prices})"""


def test_literature_site_omits_rows(run_build, literature):
    run_build("--data", "literature")
    source = literature.source.iloc[0].encode()
    assert source in Path("_build/results/01_data.csv").read_bytes()
    assert [path for path, content in read_files("_build/html").items() if source in content] == []
    assert Path("_build/.gitignore").read_text() == "*\n"


def test_site_with_private_input_has_only_independent_results(run_build, stub_renderer):
    add_chapters("02_more")
    notebook = nbformat.read(path := notebooks.SOURCE_ROOT / "notebooks" / "01_data.ipynb", 4)
    notebook.cells[1].source += "\nprices = None  # f"
    notebook.cells[2].source = PRIVATE_CHAPTER_CODE
    nbformat.write(notebook, path)
    arguments = "-p", "prices", "{slag_kg: 0.7319046285}"

    def find_leaks():
        return [path.name for path, content in read_files("_build/html").items() if b"7319046285" in content]

    assert "--publish prices" in run_build(*arguments)
    page = Path("_build/html/01_data.html").read_text("utf-8")
    assert "Declared public." in page and "computed from your prices" in page and "results/01" in page
    assert find_leaks() == []
    run_build(*arguments, "--publish", "prices")
    assert {"01_data.html", "01_data.csv", "methods.txt"} <= set(find_leaks())
    run_build("--chapters", "2")
    assert find_leaks() == [] and b"7319046285" in Path("_build/results/01_data.csv").read_bytes()
    assert "7319046285" in run_build(*arguments, "-p", "seed", "1")
    assert find_leaks() == []
