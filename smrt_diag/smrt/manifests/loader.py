"""Loading the manifests of the packages that a project has installed."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from smrt_diag.codes import registry as codes
from smrt_diag.smrt.manifests.manifests import (
    ManifestError,
    file_mentions,
    fill_manifest,
    read_json,
)
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX, InstalledPackage, find_packages
from smrt_diag.smrt.manifests.paths import real_path
from smrt_diag.smrt.manifests.records import Manifest, Problems
from smrt_diag.system.textfiles import display_path

if TYPE_CHECKING:
    from smrt_diag.smrt.scan.scanner import Scan


class PackageLoader:
    """Reads or scans each package once, however many others need it."""

    def __init__(self) -> None:
        self.problems = Problems()
        self._visible: dict[Path, dict[str, InstalledPackage]] = {}
        self._built: dict[Path, Manifest | None] = {}
        self._scans: dict[Path, Scan] = {}
        self._needed: dict[Path, list[Manifest]] = {}
        self._waiting: set[Path] = set()  # for their dependencies, which may lead back to them

    def built(self, root: Path, wanted: Collection[str]) -> list[Manifest]:
        """Return the manifests that a built project runs with, sorted by package name."""
        packages = find_packages(root, wanted).values()
        return list(filter(None, (self.manifest(one, one.name in wanted) for one in packages)))

    def needed(self, folder: Path) -> list[Manifest]:
        """Return what a package's source can use: manifests, and scans of unbuilt siblings."""
        real = real_path(folder)
        if real not in self._needed:
            self._waiting.add(real)
            packages = self.visible(folder).values()
            found = (self.manifest(one) or self._sibling(one) for one in packages)
            self._needed[real] = list(filter(None, found))
            self._waiting.remove(real)
        return self._needed[real]

    def visible(self, folder: Path) -> dict[str, InstalledPackage]:
        if folder not in self._visible:
            self._visible[folder] = find_packages(folder, through_siblings=True)
        return self._visible[folder]

    def scan(self, folder: Path, dependencies: Sequence[Manifest]) -> "Scan":
        from smrt_diag.smrt.scan.scanner import scan_sources

        if folder not in self._scans:
            self._scans[folder] = scan_sources(folder, dependencies)
        return self._scans[folder]

    def manifest(self, package: InstalledPackage, is_wanted: bool = False) -> Manifest | None:
        if not package.manifest_paths:
            return None
        folder = real_path(package.folder)
        if folder not in self._built:
            is_smrt = is_wanted or package.name.startswith(FRAMEWORK_PREFIX)
            self._built[folder] = self._first_usable(package, is_smrt)
        return self._built[folder]

    def _first_usable(self, package: InstalledPackage, is_smrt: bool) -> Manifest | None:
        """Return a package's first usable manifest, and report the broken ones before it."""
        name, code, faults = package.name, codes.DEPENDENCY_MANIFEST_INVALID, list[str]()
        for path in package.manifest_paths:
            label = f"{name}/{display_path(path, package.folder)}"
            try:
                document = read_json(path, label)
                is_test = document.get("artifactPurpose") == "test"
                if document.get("moduleType") == "smrt" and not is_test:
                    manifest = fill_manifest(Manifest("dependency", path, label, name), document)
                    self.problems.diagnostics += map(code.diagnostic, faults)
                    return manifest
            except ManifestError as error:
                # Other kinds of package have files of the same name.
                if is_smrt or file_mentions(path, b'"smrt"', b'"className"'):
                    faults.append(str(error))
        if faults:
            self.problems.leave_out(name, code, faults[0])["packageName"] = name
        return None

    def _sibling(self, package: InstalledPackage) -> Manifest | None:
        if not package.is_sibling or (folder := real_path(package.folder)) in self._waiting:
            return None
        scanned = self.scan(folder, self.needed(folder))
        if not scanned.entries and not scanned.unchecked:
            return None
        label = f"the model sources of {package.name}"
        sibling = Manifest("dependency", None, label, package.name, entries=scanned.entries)
        for gap in scanned.unchecked:
            sibling.unchecked.append(gap._replace(reason=f"in {package.name}, {gap.reason}"))
        for found in scanned.diagnostics:
            message = f"in {package.name}, {found['message']}"
            sibling.diagnostics.append(found | {"message": message, "packageName": package.name})
        return sibling
