"""Reading one manifest file."""

import json
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from smrt_diag.errors import DiagError, FileError
from smrt_diag.smrt.manifests import codes, naming
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.manifests.shapes import ShapeError, check_entry, check_header
from smrt_diag.system.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

# A class that extends one of these is a collection: it lists objects, and has no table.
COLLECTION_BASES = ("SmrtCollection", "SmrtJunction", "SmrtJunctionBase", "SmrtReportCollection")


class ManifestError(DiagError):
    """A file cannot be read as JSON, or is not a manifest."""

    code = codes.PROJECT_MANIFEST_INVALID


def read_json(path: Path, label: str) -> Json:
    """Return a file's JSON object, or raise `ManifestError` with `label` and the cause."""
    try:
        text = read_text(path, label, SCHEMA_LIMIT)
        document = json.loads(text, parse_constant=_refuse_constant)
    except FileError as error:
        raise ManifestError(str(error)) from None
    except json.JSONDecodeError as error:
        raise ManifestError(f"{label}:{error.lineno} {_describe_json_error(error)}") from None
    except ValueError:
        raise ManifestError(f"{label} holds NaN, Infinity or a number that is too long") from None
    except RecursionError:
        raise ManifestError(f"{label} is nested too deeply to be read") from None
    if not isinstance(document, dict):
        raise ManifestError(f"{label} does not hold a JSON object")
    return document


def file_mentions(path: Path, *marks: bytes) -> bool:
    """Say whether a file that cannot be read as text has one of the marks near its start."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(MIB)
    except OSError:
        return False
    start = start.replace(b"\0", b"")  # so that the marks are found in UTF-16 too
    return any(mark in start for mark in marks)


def read_manifest(path: Path, root: Path, package_name: str | None = None) -> Manifest:
    """Read a project's manifest. `package_name` applies if the file names no package."""
    manifest = Manifest("project", path, display_path(path, root), package_name)
    return fill_manifest(manifest, read_json(path, manifest.label))


def fill_manifest(manifest: Manifest, document: Json) -> Manifest:
    """Copy a parsed file's header and entries into `manifest`, and return it.

    Raises `ManifestError` if the header is malformed. A malformed entry is only left out.
    """
    try:
        check_header(document)
    except ShapeError as error:
        raise ManifestError(f"{manifest.label} is not an s-m-r-t manifest: {error}") from None
    manifest.package_name = document.get("packageName") or manifest.package_name
    if isinstance(document.get("packageVersion"), str):
        manifest.package_version = document["packageVersion"]
    manifest.dependencies = tuple(document.get("smrtDependencies", ()))
    for key, entry in document["objects"].items():
        add_entry(manifest, key, entry)
    return manifest


def add_entry(manifest: Manifest, key: str, entry: Any) -> None:
    """Add an entry to a manifest, or record there why it is malformed."""
    try:
        check_entry(entry)
    except ShapeError as error:
        message = f"{key} in {manifest.label} is malformed: {error}"
        manifest.leave_out(key, codes.OBJECT_INVALID, message, _claimed_table(entry))
    else:
        manifest.entries[key] = entry


def declared_table(entry: Json) -> str:
    """Return the table that an entry names, or else the one that its class name implies."""
    return str(
        entry.get("schema", {}).get("tableName")
        or entry.get("decoratorConfig", {}).get("tableName")
        or naming.table_name(entry["className"])
    )


def source_file(entry: Json, root: Path) -> str | None:
    """Name an entry's source file without revealing the folders of the machine that built it.

    A build writes paths that are absolute, or relative to its workspace, so the longest ending
    that exists under `root` is taken.
    """
    if not entry.get("filePath"):
        return None
    written = PureWindowsPath(entry["filePath"])  # which reads both kinds of separator
    ending = _plain_ending(written)
    for start in range(len(ending)):
        candidate = "/".join(ending[start:])
        if candidate.isprintable() and os.access(f"{root}/{candidate}", os.F_OK):
            return candidate
    if written.anchor:
        return display_path(Path(written.as_posix()), root)
    return written.name if ".." in written.parts else written.as_posix()


def _plain_ending(path: PureWindowsPath) -> list[str]:
    """Return the parts of a path that follow its drive or root, and its last `..`."""
    ending: list[str] = []
    for part in path.parts:
        if part in ("..", path.anchor):
            ending.clear()
        else:
            ending.append(part)
    return ending


def _claimed_table(malformed: Any) -> str | None:
    """Return the table of an entry that failed its check, if enough of it is sound to tell."""
    with suppress(AttributeError, KeyError, TypeError):
        if malformed.get("extends") not in COLLECTION_BASES:
            return declared_table(malformed)
    return None


def _describe_json_error(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "is empty"
    return f"is not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"


def _refuse_constant(constant: str) -> None:
    """Refuse NaN and Infinity, which Python's parser accepts and JavaScript's does not."""
    raise ValueError(constant)
