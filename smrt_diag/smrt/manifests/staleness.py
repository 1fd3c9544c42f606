"""Whether a project's manifest still matches its model sources.

File times only decide whether to look. A warning always rests on a difference in content that
no release of s-m-r-t's own scanner would explain.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

from smrt_diag.codes import Diagnostic
from smrt_diag.errors import FileError
from smrt_diag.smrt.manifests import codes
from smrt_diag.smrt.manifests.class_changes import describe_changes
from smrt_diag.smrt.manifests.reading import source_file
from smrt_diag.smrt.manifests.records import Json, Manifest, Problems, RegisteredObject, Registry
from smrt_diag.smrt.scan.files import is_source, may_declare_models, read_sources, source_files
from smrt_diag.system.textfiles import display_path
from smrt_diag.text.wording import with_rest

_CHECKOUT_SECONDS = 5  # a checkout or a copy writes the manifest and the sources in any order
_MAX_WARNINGS = 20
_TEST_FOLDER = re.compile(r"(^|/)_*(tests?|fixtures|mocks|examples?)_*/")
_CLASS_NAME = re.compile(r"(?:class|\bas)\s+(?=([\w$]+))")  # or `export { Own as Name }`


def stale_manifest(root: Path, registry: Registry, *, thorough: bool = False) -> list[Diagnostic]:
    """Return a warning for each class whose source under `root` differs from the built manifest.

    Unless `thorough`, only the files that are newer than the manifest are parsed.
    """
    built = registry.project
    if built is None or built.path is None:
        return []
    try:
        paths = list(source_files(root))
    except FileError:
        return []

    since = -math.inf if thorough else _modified_at(built.path) - _CHECKOUT_SECONDS
    newer = {display_path(path, root) for path in paths if _modified_at(path) > since}
    if not newer and not _may_have_lost_a_file(paths, since):
        return []

    texts = read_sources(paths, root, Problems())
    to_parse = [path for path, text in texts.items() if path in newer and may_declare_models(text)]
    scanned: Manifest
    if to_parse:
        from smrt_diag.smrt.scan.scanner import scan_texts  # loads the TypeScript parser

        scanned = scan_texts(texts, built.package_name, registry.manifests, only=to_parse)
    else:
        scanned = Manifest("project", None, built.label, texts=texts)
    return compare_with_scan(root, built, registry.objects.values(), scanned)


def compare_with_scan(
    root: Path, built: Manifest, classes: Iterable[RegisteredObject], scanned: Manifest
) -> list[Diagnostic]:
    """Return a warning for each class that was added, changed or removed since the build.

    `classes` are the registered classes, among them those of `built`. The scan may have parsed
    only some of its texts; a class counts as removed if none of them declares it.
    """
    if not any(may_declare_models(text) for text in scanned.texts.values()):
        return []  # the app was deployed without its sources
    # An app's manifest also repeats the classes of its packages.
    built_classes = {
        found.name: found
        for found in classes
        if found.manifest is built and found.package == built.package_name
    }
    warnings = [
        *_added_and_changed(built, built_classes, scanned),
        *_removed(built, built_classes.values(), scanned.texts, root),
    ]
    shown = warnings[:_MAX_WARNINGS]
    if len(warnings) > len(shown):
        and_more = with_rest([warning["message"] for warning in shown], len(warnings))[-1]
        shown[-1]["message"] += f" ({and_more} classes differ)"
    return shown


def _modified_at(path: Path) -> float:
    """Return a path's modification time. One that cannot be read counts as newer than any."""
    try:
        return path.stat().st_mtime
    except OSError:
        return math.inf


def _may_have_lost_a_file(paths: list[Path], since: float) -> bool:
    """Say whether a folder of these files has changed, as it does when one is deleted."""
    folders = {path.parent for path in paths}
    return any(_modified_at(folder) > since for folder in folders)


def _added_and_changed(
    built: Manifest, built_classes: Mapping[str, RegisteredObject], scanned: Manifest
) -> Iterator[Diagnostic]:
    partly_scanned = {gap.object for gap in scanned.unchecked}
    built_folders = {
        PureWindowsPath(found.entry.get("filePath", "")).parent.name
        for found in built_classes.values()
    }
    for key, entry in scanned.entries.items():
        name, path = entry["className"], entry["filePath"]
        if _TEST_FOLDER.search(path):
            continue
        if name in built_classes:
            is_complete = key not in partly_scanned
            changes = list(describe_changes(entry, built_classes[name], is_complete=is_complete))
            if changes:
                yield _warning(built, f"in {path}, {name} {'; '.join(changes)}", entry)
            continue
        would_be_built = path.startswith("src/") or PurePosixPath(path).parent.name in built_folders
        # If the manifest had malformed entries, this class may be one of them.
        if would_be_built and not built.unchecked:
            yield _warning(built, f"{path} declares {name}, which it lacks", entry)


def _removed(
    built: Manifest, built_classes: Iterable[RegisteredObject], texts: Mapping[str, str], root: Path
) -> Iterator[Diagnostic]:
    declared = {name for text in texts.values() for name in _CLASS_NAME.findall(text)}
    for found in built_classes:
        if found.name not in declared and _file_was_read_or_is_gone(found.entry, texts, root):
            yield _warning(built, f"no source file declares {found.name} any more")


def _file_was_read_or_is_gone(entry: Json, texts: Mapping[str, str], root: Path) -> bool:
    """Say whether `texts` would show a built class if its source file still declared it.

    They would not if the build read a file that the scan leaves out, such as a nested package's.
    """
    written = entry.get("filePath", "").replace("\\", "/")
    if not written.isprintable() or not is_source(written):
        return False
    path = source_file(entry, root) or ""
    if path in texts:
        return True
    return not any(os.access(root / place, os.F_OK) for place in (path, written))


def _warning(built: Manifest, difference: str, scanned_entry: Json | None = None) -> Diagnostic:
    """Return the warning, with the class's place in the source if it still has one."""
    warning = codes.STALE_MANIFEST.diagnostic(f"{built.label} is out of date: {difference}")
    if scanned_entry:
        warning["filePath"] = scanned_entry["filePath"]
        warning["line"] = scanned_entry["source"]["line"]
    return warning
