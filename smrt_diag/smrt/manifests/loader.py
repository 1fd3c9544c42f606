"""Loading the manifests of the packages that a project has installed."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from smrt_diag.smrt.manifests import codes
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX, InstalledPackage, find_packages
from smrt_diag.smrt.manifests.paths import real_path
from smrt_diag.smrt.manifests.reading import (
    ManifestError,
    file_mentions,
    fill_manifest,
    read_json,
)
from smrt_diag.smrt.manifests.records import Manifest, Problems
from smrt_diag.system.textfiles import display_path

if TYPE_CHECKING:
    from smrt_diag.smrt.scan.scanner import Scan


class PackageLoader:
    """Reads or scans each package once, however many others need it.

    A package whose manifest is broken is left out, and recorded in `problems`.
    """

    def __init__(self) -> None:
        self.problems = Problems()
        # The result of each method, by folder.
        self._visible: dict[Path, dict[str, InstalledPackage]] = {}
        self._manifests: dict[Path, Manifest | None] = {}
        self._scans: dict[Path, Scan] = {}
        self._needed: dict[Path, list[Manifest]] = {}
        # The packages whose dependencies are being loaded, since those may lead back to them.
        self._in_progress: set[Path] = set()

    def built(self, root: Path, wanted: Collection[str]) -> list[Manifest]:
        """Return the manifests that a built project runs with, sorted by package name.

        `wanted` names the packages that the project's own manifest depends on.
        """
        manifests = []
        for package in find_packages(root, wanted).values():
            if manifest := self.manifest(package, is_wanted=package.name in wanted):
                manifests.append(manifest)
        return manifests

    def needed(self, folder: Path) -> list[Manifest]:
        """Return what the source in a folder can use: manifests, and scans of unbuilt siblings."""
        real_folder = real_path(folder)
        if real_folder not in self._needed:
            self._in_progress.add(real_folder)
            manifests = []
            for package in self.visible(folder).values():
                if manifest := self.manifest(package) or self._scan_sibling(package):
                    manifests.append(manifest)
            self._in_progress.remove(real_folder)
            self._needed[real_folder] = manifests
        return self._needed[real_folder]

    def visible(self, folder: Path) -> dict[str, InstalledPackage]:
        """Return the packages that the source in a folder can reach, by name."""
        if folder not in self._visible:
            self._visible[folder] = find_packages(folder, through_siblings=True)
        return self._visible[folder]

    def scan(self, folder: Path, dependencies: Sequence[Manifest]) -> "Scan":
        """Return the scan of the source in a folder."""
        from smrt_diag.smrt.scan.scanner import scan_sources  # loads the TypeScript parser

        if folder not in self._scans:
            self._scans[folder] = scan_sources(folder, dependencies)
        return self._scans[folder]

    def manifest(self, package: InstalledPackage, is_wanted: bool = False) -> Manifest | None:
        """Return a package's built manifest, or None if it has no usable one.

        `is_wanted` says that the package is known to be an s-m-r-t package, whatever its name.
        """
        if not package.manifest_paths:
            return None
        folder = real_path(package.folder)
        if folder not in self._manifests:
            is_smrt = is_wanted or package.name.startswith(FRAMEWORK_PREFIX)
            self._manifests[folder] = self._first_usable(package, is_smrt)
        return self._manifests[folder]

    def _first_usable(self, package: InstalledPackage, is_smrt: bool) -> Manifest | None:
        """Return a package's first usable manifest, and report the broken ones before it."""
        code = codes.DEPENDENCY_MANIFEST_INVALID
        faults = []
        for path in package.manifest_paths:
            try:
                manifest = _read_package_manifest(package, path)
            except ManifestError as error:
                # Other kinds of package have files of the same name.
                if is_smrt or file_mentions(path, b'"smrt"', b'"className"'):
                    faults.append(str(error))
                continue
            if manifest:
                self.problems.diagnostics += [code.diagnostic(fault) for fault in faults]
                return manifest
        if faults:
            diagnostic = self.problems.leave_out(package.name, code, faults[0])
            diagnostic["packageName"] = package.name
        return None

    def _scan_sibling(self, package: InstalledPackage) -> Manifest | None:
        """Return the models in the source of an unbuilt package of the same workspace, if any."""
        if not package.is_sibling:
            return None
        folder = real_path(package.folder)
        if folder in self._in_progress:
            return None
        scanned = self.scan(folder, self.needed(folder))
        if not scanned.entries and not scanned.unchecked:
            return None
        return _as_dependency(scanned, package.name)


def _read_package_manifest(package: InstalledPackage, path: Path) -> Manifest | None:
    """Read a file that may be a package's manifest. Returns None if s-m-r-t would pass it over."""
    label = f"{package.name}/{display_path(path, package.folder)}"
    document = read_json(path, label)
    if document.get("moduleType") != "smrt" or document.get("artifactPurpose") == "test":
        return None
    return fill_manifest(Manifest("dependency", path, label, package.name), document)


def _as_dependency(scanned: Manifest, name: str) -> Manifest:
    """Return a package's scan as another package sees it, with `name` in each of its messages."""
    label = f"the model sources of {name}"
    dependency = Manifest("dependency", None, label, name, entries=scanned.entries)
    for gap in scanned.unchecked:
        dependency.unchecked.append(gap._replace(reason=f"in {name}, {gap.reason}"))
    for diagnostic in scanned.diagnostics:
        message = f"in {name}, {diagnostic['message']}"
        dependency.diagnostics.append(diagnostic | {"message": message, "packageName": name})
    return dependency
