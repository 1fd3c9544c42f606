"""A page of a package's objects, from its manifest or else its source."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from smrt_diag.connection import provenance
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.naming import locale_key, simple_name
from smrt_diag.smrt.manifests.reading import read_manifest
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.signs import PROJECT_MANIFESTS
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.loose_json import as_text, present
from smrt_diag.smrt.workspace.object_records import Describer, View
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Inventory, Record
from smrt_diag.smrt.workspace.workspace import every_package
from smrt_diag.tools.budget import fit, fit_diagnostics
from smrt_diag.tools.paging import NamePage, page_after_name


def take_inventory(root: Path, manifest_path: Path | None, view: View) -> Inventory:
    """Return the page that `view` asks for, of the objects of the package at `root`.

    They come from `manifest_path` if it is given, else the package's manifest, else its source.
    """
    package = Package(root, root, ".", PackageLoader())
    started = time.perf_counter()
    manifest = read_manifest(manifest_path, root) if manifest_path else package.manifest
    if manifest_path and manifest:
        package.diagnostics += manifest.diagnostics
    sources = {package: manifest} if manifest else _scans(package)
    elapsed = round((time.perf_counter() - started) * 1000)

    objects = _objects(sources, view)
    records, page = _page(objects, view)
    cut = {
        "returnedObjectCount": len(records),
        "omittedObjectCount": page.remaining,
        "budgetChars": view.max_chars,
        "guidance": "Call again with nextCursor as `cursor` for the next page.",
    }
    origin = _origin(manifest, named=bool(manifest_path))
    if not manifest:
        files = sum(len(scan.texts) for scan in sources.values())
        origin |= {"scannedFileCount": files, "parseTimeMs": elapsed}
    own = sources[package]
    inventory: Inventory = present(
        {
            **origin,
            "projectPath": ".",
            "packageName": own.package_name or as_text(package.json.get("name")),
            "packageVersion": own.package_version or as_text(package.json.get("version")),
            "detail": view.detail,
            "objectCount": len(objects),
            "truncated": cut if page.remaining else None,
        }
    )
    diagnostics = [problem for found in sources for problem in found.diagnostics]
    if not objects:
        nothing = codes.NO_OBJECTS.diagnostic(f"no object was found in {own.label}")
        diagnostics.append(nothing | {"severity": "warning"})
    inventory["nextCursor"] = page.next_cursor
    inventory["objects"] = records
    inventory["diagnostics"] = fit_diagnostics(diagnostics)
    return inventory


def _scans(package: Package) -> dict[Package, Manifest]:
    """Scan a package, and each package inside it as one of its own."""
    workspace = every_package(package.root)
    package.diagnostics += workspace.diagnostics
    return {found: found.scan for found in (package, *workspace.packages(package.loader)[1:])}


def _origin(manifest: Manifest | None, named: bool) -> Record:
    """Return the keys that say where the objects were read, and why there."""
    places = ", ".join(PROJECT_MANIFESTS)
    if manifest is None:
        return {
            "provenance": provenance.SOURCE_SCAN,
            "manifestSource": "scanner",
            "manifestSourceReason": f"none of {places} is there and usable",
        }
    return {
        "provenance": provenance.MANIFEST,
        "manifestSource": "manifest",
        "manifestSourceReason": "manifestPath names it" if named else f"first usable of {places}",
        "manifestPath": manifest.label,
    }


class _Object(NamedTuple):
    entry: Json
    describer: Describer

    def record(self, key: str) -> Record:
        return self.describer.record(key, self.entry)


def _objects(sources: dict[Package, Manifest], view: View) -> dict[str, _Object]:
    """Return the objects of all the manifests, each under a key that no other has."""
    objects: dict[str, _Object] = {}
    for package, manifest in sources.items():
        describer = Describer(package, manifest, view)
        for key, entry in manifest.entries.items():
            # Two packages without a name, or with the same one, may repeat a key.
            distinct = f"{package.directory}:{key}" if key in objects else key
            objects[distinct] = _Object(entry, describer)
    return objects


def _page(objects: dict[str, _Object], view: View) -> tuple[list[Record], NamePage]:
    """Return the records of one page, in the order of their class names, and its keys."""
    records: list[Record] = []

    def sort_key(key: str) -> tuple[object, ...]:
        # The cursor's own object may have gone since the previous page.
        name = objects[key].entry["className"] if key in objects else simple_name(key)
        return locale_key(name), key

    def keep_what_fits(keys: Sequence[str]) -> list[str]:
        # A record is slow to build, so each is built once, and only while there is room.
        records.extend(fit((objects[key].record(key) for key in keys), view.max_chars))
        return list(keys[: len(records)])

    page = page_after_name(objects, view.cursor, view.limit, sort_key, keep_what_fits)
    return records, page
