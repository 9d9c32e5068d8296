"""Build the book: validate the inputs, execute the chapters, render, and only then replace the old book."""

import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any

import nbformat

from gpc_nb.book.execution import ChapterResult, get_input_ids, run_chapters
from gpc_nb.book.installation import check_output_conflicts, install_book, load_previous_chapter
from gpc_nb.book.notebooks import (
    SOURCE_ROOT,
    ChapterSource,
    get_parameters_cell,
    read_chapter_sources,
    read_parameter_values,
    select_chapters,
    update_links,
)
from gpc_nb.book.pages import make_chapter_page, make_skipped_page, write_book_pages
from gpc_nb.book.publication import Publication, copy_public_files, find_private_inputs
from gpc_nb.book.rendering import Renderer
from gpc_nb.cache import enable_cache, load_or_compute
from gpc_nb.data.dataset import DataId, DataIds, is_same_data
from gpc_nb.data.schema import TARGET
from gpc_nb.data.selection import MIN_RESULT_COUNT, check_target, find_feature_columns, find_numeric_column
from gpc_nb.errors import InputError
from gpc_nb.loading import DATASET_LOADERS, load_dataset
from gpc_nb.parameters import (
    FILE_PARAMETERS,
    PRIVATE_PARAMETERS,
    TRAINING_DATA_PARAMETERS,
    check_parameter_values,
)
from gpc_nb.report.downloads import DOWNLOAD_FILES, write_downloads
from gpc_nb.report.explorer import EXPLORER_FILE
from gpc_nb.report.manifest import read_manifest
from gpc_nb.report.output_files import create_ignored_directory, lock_output_directory
from gpc_nb.report.run_record import RunRecord, list_explorer_files, parse_run_record
from gpc_nb.text import check_names, join_with_and


def _check_inputs(chapters: Sequence[ChapterSource], parameters: Mapping[str, Any]) -> list[str]:
    """Validate `parameters` and load each data file before any training. Return the warnings on `data`."""
    if "output_dir" in parameters:
        raise InputError(
            f"output_dir = {parameters['output_dir']!r} applies only to a chapter that is run alone. "
            "For a build, use --out."
        )
    parameter_names = dict.fromkeys(name for chapter in chapters for name in chapter.parameters)
    check_names(parameters, parameter_names, "the chapters' parameters")
    check_parameter_values(parameters)

    features = parameters.get("features")
    target = parameters.get("target", TARGET)
    dataset = load_dataset(parameters["data"], parameters.get("columns"), features, target)
    find_feature_columns(dataset.mixes, features)
    check_target(dataset.mixes[find_numeric_column(dataset.mixes, target)], MIN_RESULT_COUNT, InputError)
    for name, columns_parameter in FILE_PARAMETERS.items():
        if name != "data" and parameters.get(name):
            load_dataset(
                parameters[name],
                parameters.get(columns_parameter),
                target=None,
                parameter_name=columns_parameter,
            )
    return dataset.provenance.warnings


def _select_combinable_chapters(results: Mapping[str, ChapterResult]) -> set[str]:
    """Return the chapters that can share a report or an explorer: those with the first's training data."""
    training_data: dict[str, DataId | None] = {}
    names = set()
    for name, result in results.items():
        data = {key: result.data[key] for key in TRAINING_DATA_PARAMETERS if key in result.data}
        if all(is_same_data(data[key], training_data[key]) for key in data.keys() & training_data.keys()):
            training_data |= data
            names.add(name)
    return names


def _write_chapters(
    chapters: Sequence[ChapterSource],
    results: Mapping[str, ChapterResult],
    parameters: Mapping[str, Any],
    declared_public: Collection[str],
    staging_directory: Path,
) -> dict[str, Publication]:
    """Write each chapter's files to `results/` and `notebooks/`, and its page's source to `site/`."""
    shutil.copytree(SOURCE_ROOT / "book", staging_directory / "site", copy_function=shutil.copyfile)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(SOURCE_ROOT / name, staging_directory / "site" / name)
    for subdirectory in ("results", "notebooks", "public"):
        (staging_directory / subdirectory).mkdir()

    publications = {}
    executed_names = [name for name, result in results.items() if result.notebook]
    for chapter in chapters:
        result = results[chapter.name]
        for name, content in result.files.items():
            subdirectory = "notebooks" if name == chapter.path.name else "results"
            (staging_directory / subdirectory / name).write_bytes(content)
        if result.notebook is None:
            reason = result.skip_reason or "It was not selected with --chapters."
            values = {name: parameters.get(name) for name in chapter.parameters}
            if result.skip_reason and (private_inputs := find_private_inputs(values, declared_public)):
                reason = (
                    f"The build printed the reason, which may describe your {join_with_and(private_inputs)}."
                )
            page = make_skipped_page(chapter, reason)
        else:
            record = parse_run_record(result.files[f"{chapter.name}_run.json"])
            values = read_parameter_values(get_parameters_cell(result.notebook))
            publication = Publication(result.notebook, record, find_private_inputs(values, declared_public))
            publications[chapter.name] = publication
            page = make_chapter_page(publication)
            notebook = update_links(result.notebook, executed_names)
            nbformat.write(notebook, staging_directory / "notebooks" / chapter.path.name)
        nbformat.write(page, staging_directory / "site" / chapter.path.name)
    return publications


def _write_combined_files(records: Sequence[RunRecord], directory: Path) -> None:
    """Write the documents and the explorer from the chapters' own files in `directory`."""
    write_downloads(records, directory, SOURCE_ROOT / "book" / "references.bib")
    if names := list_explorer_files(records):
        # The design chapter's explorer has all that the prediction chapter's has.
        shutil.copyfile(directory / names[-1], directory / EXPLORER_FILE)


def _write_result_directories(
    publications: Mapping[str, Publication], combined_names: Iterable[str], staging_directory: Path
) -> None:
    """Complete `results/`, and fill `public/` from the public run records alone."""
    results_directory = staging_directory / "results"
    public_directory = staging_directory / "public"
    for publication in publications.values():
        copy_public_files(publication.make_record(), results_directory, public_directory)
    selected = [publications[name] for name in combined_names]
    _write_combined_files([publication.record for publication in selected], results_directory)
    if all(publication.is_wholly_public for publication in selected):
        for path in results_directory.glob("[!0-9]*"):
            shutil.copyfile(path, public_directory / path.name)
    else:
        _write_combined_files([publication.make_record() for publication in selected], public_directory)


def _read_files(directory: Path, *patterns: str) -> dict[Path, bytes]:
    paths = sorted(path for pattern in patterns for path in directory.glob(pattern) if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def _render_or_restore(
    renderer: Renderer,
    publications: Mapping[str, Publication],
    combined_names: Sequence[str],
    directory: Path,
) -> None:
    """Write `html/` and the documents to the staging `directory`, from the cache if their sources match."""

    def render_files(_: list[int]) -> list[dict[Path, bytes]]:
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(_write_result_directories, publications, combined_names, directory)
            renderer.render_site()
            future.result()
        (directory / "public").replace(directory / "html" / "results")
        return [_read_files(directory, "html/**/*", "results/[!0-9]*")]

    sources = _read_files(directory, "site/**/*", "results/*")
    private_inputs = {name: publication.private_inputs for name, publication in publications.items()}
    key = (
        [(str(path), sha256(content).hexdigest()) for path, content in sources.items()],
        private_inputs,
        combined_names,
    )
    (files,) = load_or_compute([key], render_files)
    if not (directory / "html").exists():
        for path, content in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(content)


def build_book(
    output_directory: Path,
    parameters: Mapping[str, Any],
    log_message: Callable[[str], None],
    chapter_names: Sequence[str] = (),
    declared_public: Collection[str] = (),
) -> Path:
    """Execute the chapters and render the book, as ``gpc-nb build`` does.

    :param output_directory: The directory that receives ``html/``, ``notebooks/`` and ``results/``.
    :param parameters: The notebook parameters by name. ``data`` is required.
    :param log_message: Called with each progress message and warning.
    :param chapter_names: The numbers or names of the chapters to execute, by default all. The results of
        the others are retained from the previous build.
    :param declared_public: The private parameters whose results may appear in ``html/``.
    :returns: The path of the front page.
    :raises InputError: If a parameter or a data file is invalid, or an unlisted file occupies an output path.
    :raises BuildError: If a chapter or the rendering fails. The previous book is then unchanged.

    A complete build takes minutes. The arguments are validated before anything is written:

    >>> from pathlib import Path
    >>> from gpc_nb.book import build_book
    >>> build_book(Path("_build"), {"data": "demo"}, print, ["99"])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
        ...
    gpc_nb.errors.InputError: There is no chapter '99'. Set --chapters to ...
    """
    chapters = read_chapter_sources()
    selected_chapters = select_chapters(chapters, chapter_names)
    output_directory = output_directory.resolve()
    check_names(declared_public, PRIVATE_PARAMETERS, "the parameters that --publish takes")
    data_warnings = _check_inputs(chapters, parameters)
    parameters = dict(parameters)
    for name in FILE_PARAMETERS:  # chapters run in other directories
        if parameters.get(name) and parameters[name] not in DATASET_LOADERS:
            parameters[name] = str(Path(parameters[name]).expanduser().absolute())
    data_ids = get_input_ids(parameters)
    expected_names = ["html/index.html", *(f"results/{name}" for name in [*DOWNLOAD_FILES, EXPLORER_FILE])]
    for chapter in selected_chapters:
        expected_names += [f"notebooks/{chapter.path.name}", f"html/{chapter.name}.html"]
        expected_names += [
            f"results/{path.name}" for path in chapter.find_result_paths(output_directory / "results")
        ]
    check_output_conflicts(read_manifest(output_directory), expected_names)
    for warning in data_warnings:
        log_message(warning)

    with (
        lock_output_directory(create_ignored_directory(output_directory)) as staging_directory,
        enable_cache([chapter.content for chapter in chapters]),
    ):
        manifest = read_manifest(output_directory)
        with Renderer(staging_directory) as renderer:
            results = run_chapters(
                selected_chapters, parameters, data_ids, staging_directory / "runs", log_message
            )
            previous_results = {
                chapter.name: load_previous_chapter(chapter, manifest)
                for chapter in chapters
                if chapter not in selected_chapters
            }
            results |= previous_results
            publications = _write_chapters(chapters, results, parameters, declared_public, staging_directory)
            combinable_names = _select_combinable_chapters(results)
            if not (combined_names := [name for name in publications if name in combinable_names]):
                numbers = join_with_and(chapter.number for chapter in selected_chapters)
                raise InputError(f"The data support none of the selected chapters: {numbers}.")
            records = {name: publication.make_record() for name, publication in publications.items()}
            write_book_pages(chapters, records, combined_names, staging_directory / "site")
            _render_or_restore(renderer, publications, combined_names, staging_directory)

        combined_data: DataIds = {
            key: value for name in combined_names for key, value in results[name].data.items()
        }
        chapter_data = {name: result.data for name, result in results.items()}
        for message in install_book(
            manifest, staging_directory, chapter_data, combined_data, previous_results
        ):
            log_message(message)
    if separate_numbers := [name[:2] for name in publications if name not in combined_names]:
        log_message(
            "The report and the explorer omit the chapters that ran on other data: "
            f"{join_with_and(separate_numbers)}."
        )
    for name, publication in publications.items():
        if private_inputs := publication.private_inputs:
            log_message(
                f"html/ omits the results of {name} that depend on your {join_with_and(private_inputs)}. "
                "They are in results/ and notebooks/. "
                f"To include them, add --publish {','.join(private_inputs)}"
            )
    return output_directory / "html" / "index.html"
