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
from smrt_diag.codes import registry as codes
from smrt_diag.errors import FileError
from smrt_diag.smrt.manifests import fields
from smrt_diag.smrt.manifests.classes import unregistered_parent
from smrt_diag.smrt.manifests.manifests import declared_table, source_file
from smrt_diag.smrt.manifests.records import Json, Manifest, Problems, RegisteredObject, Registry
from smrt_diag.smrt.scan.files import is_source, may_declare_models, read_sources, source_files
from smrt_diag.system.textfiles import display_path

_CHECKOUT_SECONDS = 5  # a checkout or a copy writes the manifest and the sources in any order
_MAX_WARNINGS = 20
_NOT_BUILT = re.compile(r"(^|/)_*(tests?|fixtures|mocks|examples?)_*/")
_CLASS_NAME = re.compile(r"class\s+(?=([\w$]+))")
_COLUMN_KEYS = {"type": "type", "notNull": "`required`", "unique": "`unique`", "default": "default"}

_Finding = tuple[str, Json | None]  # what differs, and the scanned class if there still is one


def stale_manifest(root: Path, registry: Registry, *, thorough: bool = False) -> list[Diagnostic]:
    """Warn of each class that differs. Unless `thorough`, only newer files are parsed."""
    built = registry.project
    if built is None or built.path is None:
        return []
    try:
        paths = list(source_files(root))
    except FileError:
        return []
    since = -math.inf if thorough else _changed_at(built.path) - _CHECKOUT_SECONDS
    newer = {display_path(path, root) for path in paths if _changed_at(path) > since}
    # A folder's time changes when a file in it is deleted.
    if not newer and all(_changed_at(folder) <= since for folder in {p.parent for p in paths}):
        return []
    texts = read_sources(paths, root, Problems())
    scanned = Manifest("project", None, built.label, texts=texts)
    if changed := [path for path in texts if path in newer and may_declare_models(texts[path])]:
        from smrt_diag.smrt.scan.scanner import scan_texts

        scanned = scan_texts(texts, built.package_name, registry.manifests, only=changed)
    return compare_with_scan(root, built, registry.objects.values(), scanned)


def compare_with_scan(
    root: Path, built: Manifest, classes: Iterable[RegisteredObject], scanned: Manifest
) -> list[Diagnostic]:
    """Warn of the scanned classes that differ, and of those that none of its texts declares."""
    if not any(map(may_declare_models, scanned.texts.values())):
        return []  # deployed without its sources
    own = {
        found.name: found
        for found in classes
        if found.manifest is built and found.package == built.package_name
    }
    findings = [
        *_changed_classes(scanned, own, bool(built.unchecked)),
        *_removed_classes(own.values(), scanned.texts, root),
    ]
    return _warnings(built, findings)


def _changed_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return math.inf


def _warnings(built: Manifest, findings: list[_Finding]) -> list[Diagnostic]:
    warnings = []
    for finding, entry in findings[:_MAX_WARNINGS]:
        warning = codes.STALE_MANIFEST.diagnostic(f"{built.label} is out of date: {finding}")
        if entry:
            warning.update({"filePath": entry["filePath"], "line": entry["source"]["line"]})
        warnings.append(warning)
    if further := len(findings) - len(warnings):
        warnings[-1]["message"] += f" (and {further} more classes differ)"
    return warnings


def _changed_classes(
    scanned: Manifest, own: Mapping[str, RegisteredObject], lacks_entries: bool
) -> Iterator[_Finding]:
    in_doubt = {gap.object for gap in scanned.unchecked}
    built_folders = {PureWindowsPath(o.entry.get("filePath", "")).parent.name for o in own.values()}
    for key, entry in scanned.entries.items():
        name, path = entry["className"], entry["filePath"]
        if _NOT_BUILT.search(path):
            continue
        if name not in own:
            is_built = path.startswith("src/") or PurePosixPath(path).parent.name in built_folders
            if is_built and not lacks_entries:
                yield f"{path} declares {name}, which it lacks", entry
        elif differences := list(_differences(entry, own[name], key not in in_doubt)):
            yield f"in {path}, {name} {'; '.join(differences)}", entry


def _removed_classes(
    own: Iterable[RegisteredObject], texts: Mapping[str, str], root: Path
) -> Iterator[_Finding]:
    declared = {name for text in texts.values() for name in _CLASS_NAME.findall(text)}
    for found in own:
        written = found.entry.get("filePath", "").replace("\\", "/")
        if found.name in declared or not written.isprintable() or not is_source(written):
            continue
        # The build may have read a file that the walk leaves out, such as a nested package's.
        path = source_file(found.entry, root) or ""
        if path in texts or not any(os.access(root / place, os.F_OK) for place in (path, written)):
            yield f"no source file declares {found.name} any more", None


def _differences(entry: Json, built: RegisteredObject, is_complete: bool) -> Iterator[str]:
    for name, origin in entry["source"]["fields"].items():
        if name in fields.BASE_FIELDS:
            continue
        if name not in built.fields:
            yield f"has the new field {name}"
        elif is_complete:
            changed = _changed_keys(entry["fields"][name], built.fields[name], origin["settles"])
            yield from (f"changes the {key} of {name}" for key in changed)
    if is_complete:
        yield from (f"no longer has the field {name}" for name in _removed_fields(entry, built))
        if built.owns_table:
            yield from (f"changes its {option}" for option in _changed_options(entry, built))


def _changed_keys(field: Json, built: Json, settled: list[str]) -> list[str]:
    if "type" in settled and field["type"] != built["type"]:
        return ["type"]
    ours, theirs = (fields.field_column(one, shared=False) for one in (field, built))
    keys = [key for key in settled if key != "type" and ours.get(key) != theirs.get(key)]
    changed = [_COLUMN_KEYS[key] for key in keys]
    for flag in ("indexed", "transient"):
        differs = bool(fields.option(field, flag)) != bool(fields.option(built, flag))
        if differs and settled and field["type"] != "foreignKey":
            changed.append(f"`{flag}`")
    return changed


def _removed_fields(entry: Json, built: RegisteredObject) -> list[str]:
    if unregistered_parent(built):
        return []
    inherited = {name for ancestor in built.ancestors for name in ancestor.fields}
    known = entry["fields"].keys() | inherited | fields.BASE_FIELDS
    return [
        name
        for name, field in built.fields.items()
        if name not in known and name[:1] != "_" and not fields.options(field).get("generated")
    ]


def _changed_options(entry: Json, built: RegisteredObject) -> Iterator[str]:
    config = entry["decoratorConfig"]
    if config.get("tableName", declared_table(built.entry)) != declared_table(built.entry):
        yield "tableName"
    if built.sti_root and built.sti_root is not built:
        return  # the rest is the root's to say
    for key, default in (("tableStrategy", "cti"), ("idType", "uuid"), ("indexes", [])):
        if config.get(key, default) != built.config.get(key, default):
            yield key
    if _tenancy(config) != _tenancy(built.config):
        yield "tenant scope"
    key, built_key = config.get("conflictColumns"), built.config.get("conflictColumns")
    # The build may put the tenant's column in front.
    if key and built_key and {*key, "tenant_id"} != {*built_key, "tenant_id"}:
        yield "conflictColumns"


def _tenancy(config: Json) -> tuple[str, str] | None:
    scope = fields.tenant_scope(config)
    return (scope["mode"], scope["field"]) if scope else None
