"""Reading one manifest file."""

import json
import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

from smrt_diag.codes import registry as codes
from smrt_diag.errors import DiagError, FileError
from smrt_diag.smrt.manifests import naming
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.manifests.shapes import ShapeError, check_entry, check_header
from smrt_diag.system.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

COLLECTION_BASES = ("SmrtCollection", "SmrtJunction", "SmrtJunctionBase", "SmrtReportCollection")


class ManifestError(DiagError):
    code = codes.PROJECT_MANIFEST_INVALID


def read_json(path: Path, label: str) -> Json:
    """Return a file's JSON object, or raise `ManifestError` with the cause."""
    try:
        document = json.loads(read_text(path, label, SCHEMA_LIMIT), parse_constant=_refuse)
    except FileError as error:
        raise ManifestError(str(error)) from None
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} (column {error.colno})"
        cause = "is empty" if not error.doc.strip() else f"is not valid JSON: {problem}"
        raise ManifestError(f"{label}:{error.lineno} {cause}") from None
    except ValueError:
        raise ManifestError(f"{label} holds NaN, Infinity or a number that is too long") from None
    except RecursionError:
        raise ManifestError(f"{label} is nested too deeply to be read") from None
    if not isinstance(document, dict):
        raise ManifestError(f"{label} does not hold a JSON object")
    return document


def file_mentions(path: Path, *marks: bytes) -> bool:
    """Say whether a file that cannot be read as text has one of the marks near its start."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(MIB).replace(b"\0", b"")
            return any(mark in start for mark in marks)
    return False


def read_manifest(path: Path, root: Path, package_name: str | None = None) -> Manifest:
    """Read a project's manifest. `package_name` applies if the file names no package."""
    manifest = Manifest("project", path, display_path(path, root), package_name)
    return fill_manifest(manifest, read_json(path, manifest.label))


def fill_manifest(manifest: Manifest, document: Json) -> Manifest:
    """Take a parsed file's objects. A malformed one is reported and left out."""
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
    parts = list(takewhile(lambda part: part not in ("..", written.anchor), written.parts[::-1]))
    endings = ["/".join(parts[:count][::-1]) for count in range(len(parts), 0, -1)]
    for ending in filter(str.isprintable, endings):
        if os.access(f"{root}/{ending}", os.F_OK):
            return ending
    if len(parts) == len(written.parts):
        return written.as_posix()
    return display_path(Path(written.as_posix()), root) if written.anchor else written.name


def _claimed_table(malformed: Any) -> str | None:
    with suppress(AttributeError, KeyError, TypeError):
        if malformed.get("extends") not in COLLECTION_BASES:
            return declared_table(malformed)
    return None


def _refuse(constant: str) -> None:
    raise ValueError(constant)
