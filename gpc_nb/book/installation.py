"""Move a staged book into its output directory, and read the chapters that are already there."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath

import nbformat

from gpc_nb.book.execution import ChapterResult
from gpc_nb.book.notebooks import ChapterSource
from gpc_nb.data.dataset import DataIds
from gpc_nb.errors import InputError
from gpc_nb.report.manifest import MANIFEST_NAME, FileVersion, Manifest, hash_file
from gpc_nb.report.output_files import (
    RESULT_PATTERNS,
    copy_to_archive,
    create_ignored_directory,
    describe_data,
    find_changed_data,
    replace_files,
)
from gpc_nb.report.run_record import list_output_files, parse_run_record

#: The subdirectories of a book, each with the patterns to keep out of git if the user created it.
BOOK_DIRECTORIES = {
    "html": ["/*.html", "/results/", "/searchindex.js"],
    "notebooks": ["/[0-9][0-9]_*.ipynb"],
    "results": [*RESULT_PATTERNS, "/explorer.*", "/manuscript.*", "/report.*", "/tables.*", "/methods.*"],
}


def check_output_conflicts(manifest: Manifest, names: Iterable[str]) -> None:
    """Raise `InputError` if a file that is not in the manifest occupies the path of one of `names`."""
    for name in names:
        conflicts = [parent for parent in Path(name).parents if (manifest.root / parent).is_file()]
        if name not in manifest.files and (manifest.root / name).exists():
            conflicts.append(Path(name))
        if conflicts:
            raise InputError(
                f"Cannot write {manifest.root / conflicts[0]}: the file exists and is not listed in "
                f"{MANIFEST_NAME}. Move it, or set --out to another directory."
            )


def load_previous_chapter(chapter: ChapterSource, manifest: Manifest) -> ChapterResult:
    """Return a chapter's unmodified files. It has a notebook only if all are as one build wrote them."""
    notebook_name = f"notebooks/{chapter.path.name}"
    record_name = f"{chapter.name}_run.json"
    names = [name for name in manifest.files if name.startswith((f"results/{chapter.name}", notebook_name))]
    versions = {
        PurePosixPath(name).name: (name, version)
        for name, version in manifest.find_unmodified_files(names).items()
    }
    files = {file_name: (manifest.root / name).read_bytes() for file_name, (name, _) in versions.items()}
    if not (
        {chapter.path.name, record_name} <= files.keys()
        and all(version.from_build for _, version in versions.values())
    ):
        return ChapterResult(None, {}, files)
    if not list_output_files(parse_run_record(files[record_name])) <= files.keys():
        return ChapterResult(None, {}, files)
    notebook = nbformat.reads(files.pop(chapter.path.name).decode(), as_version=4)
    return ChapterResult(notebook, versions[record_name][1].data, files)


def install_book(
    manifest: Manifest,
    staging_directory: Path,
    chapter_data: Mapping[str, DataIds],
    combined_data: DataIds,
    retained_chapters: Collection[str],
) -> list[str]:
    """Replace the previous book by the one in `staging_directory`, and return the messages for the user.

    `chapter_data` has each chapter's data, and `combined_data` those of the files made from several chapters.
    """
    old_names = [name for name in manifest.files if name.partition("/")[0] in BOOK_DIRECTORIES]
    old_files = manifest.find_unmodified_files(old_names)
    new_files = {}
    paths = [
        path for subdirectory in BOOK_DIRECTORIES for path in (staging_directory / subdirectory).rglob("*")
    ]
    for path in filter(Path.is_file, paths):
        name = path.relative_to(staging_directory).as_posix()
        chapter = next(filter(path.name.startswith, chapter_data), None)
        version = FileVersion(
            hash_file(path), chapter, chapter_data[chapter] if chapter else combined_data, from_build=True
        )
        if chapter in retained_chapters and name in old_files and not name.startswith("html/"):
            version = FileVersion(version.sha256, chapter, old_files[name].data, old_files[name].from_build)
        new_files[name] = version
    check_output_conflicts(manifest, new_files)

    messages = []
    changed_data = {}
    displaced_parameters = {}
    for name, old_version in old_files.items():
        if name.startswith("html/") or old_version.chapter in retained_chapters:
            continue
        new_data = chapter_data.get(old_version.chapter or "", combined_data)
        if find_changed_data(old_version.data, new_data):
            changed_data[name] = old_version.data
        if parameters := find_changed_data(old_version.data, new_data, allow_corrected=True):
            displaced_parameters[name] = parameters
    if displaced_parameters:
        is_other_book = any("data" in parameters for parameters in displaced_parameters.values())
        old_data = max((changed_data[name] for name in displaced_parameters), key=len)
        archived_names = old_names if is_other_book else list(displaced_parameters)
        messages.append(copy_to_archive(manifest, archived_names, old_data, staging_directory))
    elif changed_data:
        messages.append(f"This replaces results from an earlier version of {describe_data(combined_data)}")

    for subdirectory, patterns in BOOK_DIRECTORIES.items():
        create_ignored_directory(manifest.root / subdirectory, patterns)
    return messages + replace_files(manifest, staging_directory, new_files, old_names)
