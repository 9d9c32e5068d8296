"""Replace the files in an output directory without losing a user's edits or the results of other data."""

import hashlib
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from gpc_nb.data.dataset import DataIds, hash_location, is_same_data
from gpc_nb.errors import InputError
from gpc_nb.report.manifest import FileVersion, Manifest, find_manifest_root, read_manifest, write_manifest
from gpc_nb.text import join_with_and

#: The kinds of file that chapters write, and the matching patterns for `.gitignore`.
RESULT_SUFFIXES = (".csv", ".json", ".html", ".xlsx", ".png", ".pdf")
RESULT_PATTERNS = [*(f"/[0-9][0-9]_*{suffix}" for suffix in RESULT_SUFFIXES), "/.gpc-nb*"]
#: The subdirectory that receives the results of other data.
ARCHIVE_DIRECTORY = "previous"
STAGING_PREFIX = ".gpc-nb-"
#: A chapter that is run alone holds the lock for far less than this, and a build for far more.
LOCK_TIMEOUT_S = 3


def create_ignored_directory(directory: Path, patterns: Iterable[str] = ()) -> Path:
    """Create `directory` with a `.gitignore` for everything in it. If it exists, ignore only `patterns`."""
    gitignore = directory / ".gitignore"
    if not directory.exists():
        directory.mkdir(parents=True, exist_ok=True)
        gitignore.write_text("*\n")
    lines = gitignore.read_bytes().splitlines() if gitignore.exists() else []
    if b"*" not in lines and (missing := [pattern for pattern in patterns if pattern.encode() not in lines]):
        with gitignore.open("a", encoding="utf-8") as file:
            file.write("\n".join(["", "# Results of gpc-nb, which hold the data's rows", *missing, ""]))
    return directory


@contextmanager
def lock_output_directory(root: Path) -> Iterator[Path]:
    """Lock `root`, delete what a killed process left in it, and yield a staging directory inside it."""
    try:
        lock = FileLock(root / ".gpc-nb.lock").acquire(timeout=LOCK_TIMEOUT_S)
    except Timeout:
        raise InputError(
            f"Another build is writing to {root}. Wait for it, or choose another output directory."
        ) from None
    with lock:
        for abandoned_directory in root.glob(f"{STAGING_PREFIX}*/"):
            shutil.rmtree(abandoned_directory, ignore_errors=True)
        with TemporaryDirectory(
            prefix=STAGING_PREFIX, dir=root, ignore_cleanup_errors=True
        ) as temporary_directory:
            yield create_ignored_directory(Path(temporary_directory) / "stage")


def _find_unused_path(path: Path, template: str) -> Path:
    candidates = (path.with_stem(template.format(path.stem, number)) for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def find_changed_data(old_data: DataIds, new_data: DataIds, *, allow_corrected: bool = False) -> list[str]:
    """Return the data parameters whose table differs between `old_data` and `new_data`."""
    return [
        parameter
        for parameter, data_id in old_data.items()
        if not is_same_data(data_id, new_data.get(parameter), allow_corrected=allow_corrected)
    ]


def describe_data(data: DataIds) -> str:
    """Return the names of the tables in `data`, for a message."""
    return join_with_and(dict.fromkeys(data_id["name"] for data_id in data.values() if data_id))


def copy_to_archive(
    manifest: Manifest, names: Collection[str], data: DataIds, staging_directory: Path
) -> str:
    """Copy the results of `data` to a new output directory under `previous/`. Return a message on it."""
    archive = Manifest(staging_directory / "archive")
    for name in (name for name in names if (manifest.root / name).is_file()):
        (archive.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(manifest.root / name, archive.root / name)
        archive.files[name] = manifest.files[name]
    write_manifest(archive)
    (archive.root / ".gitignore").write_text("*\n")
    parent = manifest.root / ARCHIVE_DIRECTORY
    parent.mkdir(exist_ok=True)
    label = re.sub(r"\W+", "-", describe_data(data))[:60]
    destination = archive.root.rename(_find_unused_path(parent / label, "{}-{}"))
    return f"The data have changed. The results from {describe_data(data)} are kept in {destination}"


def replace_files(
    manifest: Manifest,
    staging_directory: Path,
    new_files: Mapping[str, FileVersion],
    obsolete_names: Iterable[str] = (),
) -> list[str]:
    """Move `new_files` from `staging_directory` to `manifest.root`, and delete `obsolete_names`.

    An exception rolls back all moves. An existing file whose hash is not in the manifest is renamed, and
    the result has a message for each such file.
    """
    names = list(dict.fromkeys([*new_files, *obsolete_names]))
    unmodified = manifest.find_unmodified_files(names)
    moves = []
    messages = []
    for name in names:
        path = manifest.root / name
        if name in unmodified and name in new_files and unmodified[name].sha256 == new_files[name].sha256:
            continue
        if name in unmodified:
            moves.append((path, staging_directory / "replaced" / name))
        elif path.exists():
            moves.append((path, edited_path := _find_unused_path(path, "{}.edited-{}")))
            messages.append(f"Your edited file is kept as {edited_path}")
        if name in new_files:
            moves.append((staging_directory / name, path))

    # Both versions are listed during the moves, so that the next run recovers even from a power failure.
    for name, version in new_files.items():
        manifest.files[name] = [version, *manifest.files.get(name, [])]
    write_manifest(manifest)
    started_moves = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            started_moves.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(started_moves):
            if not source.exists():
                with suppress(OSError):
                    destination.replace(source)
        raise
    for name in names:
        manifest.files.pop(name, None)
    manifest.files |= {name: [version] for name, version in new_files.items()}
    write_manifest(manifest)
    return messages


class ChapterFiles:
    """Writes the files of `chapter`, which were computed from `data`, and lists them in the manifest."""

    def __init__(self, chapter: str, output_directory: Path, data: DataIds) -> None:
        input_locations = {data_id["location"] for data_id in data.values() if data_id}
        for path in output_directory.glob(f"{chapter}*.csv"):
            if hash_location(path) in input_locations:
                raise InputError(
                    f"The input file {path.name} is named like an output of chapter {chapter}, which could "
                    "overwrite it. Rename it, and run again."
                )
        self.chapter = chapter
        self.data = data
        self.directory = create_ignored_directory(output_directory, RESULT_PATTERNS).resolve()

    def read_unmodified_file(self, name: str) -> bytes | None:
        """Return the content of one of the chapter's files, if it is as written and from the same data."""
        manifest = read_manifest(find_manifest_root(self.directory))
        relative_name = (self.directory / name).relative_to(manifest.root).as_posix()
        version = manifest.find_unmodified_files([relative_name]).get(relative_name)
        if version is None or find_changed_data(version.data, self.data):
            return None
        return (self.directory / name).read_bytes()

    def update_files(
        self,
        contents: Mapping[str, bytes],
        delete_names: Collection[str] = (),
        keep_names: Collection[str] | None = None,
    ) -> list[str]:
        """Write `contents` by file name, and delete `delete_names`. Return the messages for the user.

        If `keep_names` is given, the chapter's other files are deleted too. Its results from other data are
        archived first.
        """
        root = find_manifest_root(self.directory)
        prefix = "" if root == self.directory else "results/"
        with lock_output_directory(root) as staging_directory:
            manifest = read_manifest(root)
            old_files = {
                name: versions[0]
                for name, versions in manifest.files.items()
                if versions[0].chapter == self.chapter and re.fullmatch(f"{prefix}[^/]+", name)
            }
            obsolete_names = [prefix + name for name in delete_names]
            if keep_names is not None:
                obsolete_names += [name for name in old_files if name.removeprefix(prefix) not in keep_names]

            messages = []
            old_data = [
                version.data
                for name, version in old_files.items()
                if find_changed_data(version.data, self.data) and (root / name).is_file()
            ]
            if old_data:
                obsolete_names += old_files
                if find_changed_data(old_data[0], self.data, allow_corrected=True):
                    messages.append(copy_to_archive(manifest, old_files, old_data[0], staging_directory))
                else:
                    messages.append(
                        f"This replaces results from an earlier version of {describe_data(self.data)}"
                    )

            new_files = {}
            (staging_directory / prefix).mkdir(exist_ok=True)
            for name, content in contents.items():
                (staging_directory / prefix / name).write_bytes(content)
                sha256 = hashlib.sha256(content).hexdigest()
                new_files[prefix + name] = FileVersion(sha256, self.chapter, self.data, from_build=False)
            return messages + replace_files(manifest, staging_directory, new_files, obsolete_names)
