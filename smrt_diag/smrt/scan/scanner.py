"""Scanning a package's TypeScript for the manifest that its build would write. Nothing is run."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from smrt_diag.codes import registry as codes
from smrt_diag.smrt.javascript.syntax import fault_of, line_of
from smrt_diag.smrt.manifests.classes import ClassIndex, parent_reference, unregistered_parent
from smrt_diag.smrt.manifests.manifests import ManifestError, add_entry, declared_table, read_json
from smrt_diag.smrt.manifests.naming import simple_name
from smrt_diag.smrt.manifests.packages import package_name
from smrt_diag.smrt.manifests.records import Manifest, RegisteredObject
from smrt_diag.smrt.scan.build import complete_entries
from smrt_diag.smrt.scan.decorators import Doubt
from smrt_diag.smrt.scan.entries import EntryReader, ScannedClass
from smrt_diag.smrt.scan.files import may_declare_models, read_sources, source_files
from smrt_diag.smrt.scan.modules import Module, Sources

_LABEL = "the model sources"


class _Reading(NamedTuple):
    """One file's classes, before they inherit, and the names that it took from other files."""

    classes: list[ScannedClass]
    borrowed: list[str]


@dataclass(slots=True, eq=False)
class Scan(Manifest):
    readings: dict[str, _Reading] = field(default_factory=dict, repr=False)  # by path


def scan_sources(folder: Path, dependencies: Sequence[Manifest] = ()) -> Scan:
    """Scan one package's folder."""
    scanned = Scan("project", None, _LABEL, package_name(folder))
    scanned.texts = read_sources(list(source_files(folder)), folder, scanned)
    sources = _scan(scanned, scanned.texts, dependencies)
    if scanned.entries or scanned.unchecked:
        _report_package_json(scanned, folder / "package.json")
        for path in sorted(sources.texts.keys() - sources.parsed.keys()):
            _report_syntax(scanned, Module(path, sources.texts[path]), matters=False)
    return scanned


def scan_texts(
    texts: Mapping[str, str],
    package: str | None = None,
    dependencies: Sequence[Manifest] = (),
    only: Collection[str] | None = None,
) -> Scan:
    """Scan texts by relative path, for the classes in all of them or in `only` some."""
    scanned = Scan("project", None, _LABEL, package, texts=dict(texts))
    _scan(scanned, texts if only is None else only, dependencies)
    return scanned


def rescan(known: Scan, texts: dict[str, str], dependencies: Sequence[Manifest]) -> Scan:
    """Scan another version of a package, reading again only what the difference can reach."""
    differing = known.texts.items() ^ texts.items()
    paths, mentions = {path for path, _ in differing}, "".join(text for _, text in differing)
    scanned = Scan("project", None, _LABEL, known.package_name, texts=texts)
    for path, reading in known.readings.items():
        if path not in paths and not any(name in mentions for name in reading.borrowed):
            scanned.readings[path] = reading
    _scan(scanned, texts, dependencies)
    return scanned


def _scan(scanned: Scan, paths: Iterable[str], dependencies: Sequence[Manifest]) -> Sources:
    sources = Sources(scanned.texts)
    installed = {manifest.package_name for manifest in dependencies if manifest.package_name}
    reader = EntryReader(sources, scanned.package_name, installed)
    for path in paths:
        if path not in scanned.readings:
            if not may_declare_models(sources.texts[path]) or sources.module(path).error:
                continue
            sources.looked_up = []
            declared = list(reader.read(sources.module(path)))
            scanned.readings[path] = _Reading(declared, sources.looked_up.copy())
        for found in scanned.readings[path].classes:
            _add_class(scanned, found)
    broken = [module for module in sources.parsed.values() if module.error]
    for module in broken:
        _report_syntax(scanned, module, matters=True)
    classes = ClassIndex([scanned, *dependencies])
    hidden = "\n".join(sources.texts[module.path] for module in broken)
    hidden_classes = set(re.findall(r"\b(class|extends)\s+([\w$]+)", hidden))
    for registered in classes.objects.values():
        if registered.manifest is scanned and registered.owns_table:
            for reason in _gaps(registered, hidden_classes):
                entry = registered.entry
                doubt = Doubt(reason, entry["filePath"], entry["source"]["line"])
                _report_doubt(scanned, registered.key, doubt, registered.table_name)
    complete_entries(scanned, classes)
    return sources


def _add_class(scanned: Manifest, found: ScannedClass) -> None:
    key, entry, doubts = found
    if key in scanned.entries:
        reason = f"{scanned.entries[key]['filePath']} declares a class of the same name"
        doubts = [Doubt(reason, entry["filePath"], entry["source"]["line"])]
    else:
        # A copy of the parts that inheriting changes in place, so that the reading can be reused.
        add_entry(scanned, key, entry | {"decoratorConfig": dict(entry["decoratorConfig"])})
    for doubt in doubts if key in scanned.entries else ():
        _report_doubt(scanned, key, doubt, declared_table(scanned.entries[key]))


def _gaps(found: RegisteredObject, hidden: Collection[tuple[str, str]]) -> Iterator[str]:
    """Yield why a class's table may hold more than the scan has seen."""
    if parent := unregistered_parent(found):
        yield f"it extends {parent[:80]}, which is in no source file or installed package"
    if any(simple_name(parent_reference(link.entry)) == "SmrtReport" for link in found.chain):
        yield "only the build works out a report's table"
    if found.sti_root and ("extends", found.name) in hidden:
        yield "a class that shares its table is in a file that does not parse"
    for name, link in found.fields.items():
        if link["type"] == "foreignKey" and ("class", link.get("related")) in hidden:
            yield f"the target of {name} is in a file that does not parse"


def _report_doubt(scanned: Manifest, key: str, doubt: Doubt, table: str | None) -> None:
    message = f"{doubt.path}:{doubt.line}: {simple_name(key)}: {doubt.reason}"
    diagnostic = scanned.leave_out(key, codes.SOURCE_UNRESOLVED, message, table)
    diagnostic.update({"filePath": doubt.path, "line": doubt.line})


def _report_package_json(scanned: Manifest, path: Path) -> None:
    """Without the package's name, classes and the indexes that name them come out differently."""
    try:
        if scanned.package_name is None and path.exists():
            read_json(path, path.name)
    except ManifestError as error:
        scanned.leave_out(path.name, codes.SOURCE_UNREADABLE, str(error))["filePath"] = path.name


def _report_syntax(scanned: Manifest, module: Module, matters: bool) -> None:
    """Report a syntax error. It leaves a diff incomplete if the file `matters` to the models."""
    if module.error is None:
        return
    line, column = line_of(module.error), module.error.start_point[1] + 1
    message = f"{module.path}:{line} {fault_of(module.root)}"
    if matters:
        scanned.leave_out(module.path, codes.SOURCE_UNREADABLE, message)
    else:
        scanned.diagnostics.append(codes.SOURCE_UNREADABLE.diagnostic(message))
    scanned.diagnostics[-1].update({"filePath": module.path, "line": line, "column": column})
