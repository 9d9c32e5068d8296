"""The manifest of an output directory: the hash, chapter and data of each file that gpc-nb wrote there.

It is a stored format. Format 2 is `{"format": 2, "files": {relative path: [version, ...]}}`, where a version
holds the fields of `FileVersion`. A path has two versions only while it is being replaced.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from gpc_nb.data.dataset import NAMED_DATASETS, DataId, DataIds, get_data_id
from gpc_nb.errors import InputError
from gpc_nb.parameters import DATA_PARAMETERS
from gpc_nb.report.run_record import list_output_files, parse_run_record

MANIFEST_NAME = ".gpc-nb-files.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class FileVersion:
    """The content of an output file, and its provenance. `chapter` is None for a file of the whole book."""

    sha256: str
    chapter: str | None
    data: DataIds
    #: False if a chapter that was run alone wrote it.
    from_build: bool


def hash_file(path: Path) -> str:
    """Return the SHA-256 hash of a file."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass
class Manifest:
    """The versions of each file, by its POSIX path relative to `root`."""

    root: Path
    files: dict[str, list[FileVersion]] = field(default_factory=dict)
    #: Files whose entries were merged into this manifest, and which `write_manifest` deletes.
    merged_paths: list[Path] = field(default_factory=list)

    def find_unmodified_files(self, names: Iterable[str]) -> dict[str, FileVersion]:
        """Return the version of each of `names` whose content is still as it was written."""
        paths = {name: self.root / name for name in names if name in self.files}
        hashes = {name: hash_file(path) for name, path in paths.items() if path.is_file()}
        return {
            name: version
            for name, sha256 in hashes.items()
            for version in self.files[name]
            if version.sha256 == sha256
        }


def find_manifest_root(output_directory: Path) -> Path:
    """Return the directory whose manifest lists a chapter's files: a build's, for its `results/`."""
    directory = output_directory.resolve()
    is_in_build = directory.name == "results" and (directory.parent / MANIFEST_NAME).exists()
    return directory.parent if is_in_build else directory


def _read_data_ids(record_path: Path) -> DataIds:
    """Return the data IDs of a run record. For a user's file it has only the name, and no hash."""
    try:
        parameters = json.loads(record_path.read_bytes())["parameters"]
    except OSError, ValueError, KeyError:
        parameters = {"data": "unknown data"}
    names = {key: parameters[key] for key in DATA_PARAMETERS if key in parameters}
    return {
        key: get_data_id(name)
        if name in (None, *NAMED_DATASETS)
        else DataId(name=name, location="", content="")
        for key, name in names.items()
    }


def _migrate_format_1(root: Path, hashes: dict[str, list[str]]) -> dict[str, list[FileVersion]]:
    """Add the chapter and the data, from the run records, to the hashes that format 1 held."""
    records = [name for name in hashes if PurePosixPath(name).match("results/*_run.json")]
    data_ids = {
        PurePosixPath(name).name.removesuffix("_run.json"): _read_data_ids(root / name) for name in records
    }
    book_data = {"data": next(iter(data_ids.values()))["data"]} if data_ids else {}
    files = {}
    for name, versions in hashes.items():
        chapter = next(filter(PurePosixPath(name).name.startswith, data_ids), None)
        data = data_ids[chapter] if chapter else book_data
        files[name] = [FileVersion(sha256, chapter, data, from_build=True) for sha256 in versions]
    return files


def _migrate_chapter_hashes(manifest: Manifest) -> None:
    """Add the files of chapters that were run alone, and listed their hashes in `.gpc-nb-<chapter>.json`."""
    for path in manifest.root.glob(".gpc-nb-[0-9][0-9]_*.json"):
        chapter = path.stem.removeprefix(".gpc-nb-")
        data = _read_data_ids(manifest.root / f"{chapter}_run.json")
        for name, sha256 in json.loads(path.read_bytes()).items():
            manifest.files.setdefault(name, []).append(FileVersion(sha256, chapter, data, from_build=False))
        manifest.merged_paths.append(path)


def _migrate_unlisted_records(manifest: Manifest, directory: Path) -> None:
    """Add the files of chapters that were run alone in `directory`, and left only their run record.

    They may have been edited since. Their data count as unknown, so they are archived and never overwritten.
    """
    prefix = directory.relative_to(manifest.root)
    for path in directory.glob("[0-9][0-9]_*_run.json"):
        if (prefix / path.name).as_posix() in manifest.files:
            continue
        with suppress(OSError, ValueError, KeyError, TypeError):  # then it is a user's file
            record = parse_run_record(path.read_bytes())
            data = {"data": DataId(name=record["parameters"]["data"], location="", content="")}
            for name in {path.name} | {Path(name).name for name in list_output_files(record)}:
                version = FileVersion(hash_file(directory / name), record["chapter"], data, from_build=False)
                manifest.files.setdefault((prefix / name).as_posix(), [version])


def _read_manifest_file(root: Path) -> Manifest:
    path = root / MANIFEST_NAME
    manifest = Manifest(root)
    try:
        stored = json.loads(path.read_bytes() if path.exists() else '{"format": 2, "files": {}}')
        if stored["format"] == 1:
            manifest.files = _migrate_format_1(root, stored["files"])
        else:
            for name, versions in stored["files"].items():
                manifest.files[name] = [FileVersion(**version) for version in versions]
        _migrate_chapter_hashes(manifest)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read the manifest in {root}: it is corrupt or from a later release, so output files "
            "cannot be distinguished from your files. Choose another output directory."
        ) from error
    for name in [name for name in manifest.files if Path(name).anchor or ".." in Path(name).parts]:
        del manifest.files[name]
    return manifest


def read_manifest(root: Path) -> Manifest:
    """Read the manifest of `root` in any format, and merge that of chapters run alone in `root/results`."""
    manifest = _read_manifest_file(root)
    nested_manifest = _read_manifest_file(root / "results")
    if not any(version.from_build for versions in nested_manifest.files.values() for version in versions):
        for name, versions in nested_manifest.files.items():
            manifest.files.setdefault(f"results/{name}", []).extend(versions)
        manifest.merged_paths += [*nested_manifest.merged_paths, nested_manifest.root / MANIFEST_NAME]
    for directory in (root, root / "results"):
        _migrate_unlisted_records(manifest, directory)
    return manifest


def write_manifest(manifest: Manifest) -> None:
    """Write the manifest atomically."""
    files = {name: [asdict(version) for version in versions] for name, versions in manifest.files.items()}
    temporary_path = manifest.root / f"{MANIFEST_NAME}.part"
    temporary_path.write_text(json.dumps({"format": FORMAT_VERSION, "files": files}), encoding="utf-8")
    temporary_path.replace(manifest.root / MANIFEST_NAME)
    while manifest.merged_paths:
        if (path := manifest.merged_paths.pop()).exists():
            path.unlink()
