"""Finding the project's manifest and its installed packages, as Node would."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.smrt.manifests.manifests import ManifestError, read_json
from smrt_diag.smrt.manifests.paths import confined, real_path, subfolders
from smrt_diag.smrt.manifests.records import Json

FRAMEWORK_PREFIX = "@happyvertical/smrt-"
PROJECT_MANIFESTS = (".smrt/manifest.json", "dist/manifest.json", "src/manifest/manifest.json")

_PACKAGE_MANIFESTS = ("dist/manifest.json", ".smrt/manifest.json", "src/manifest/manifest.json")
_MANIFEST_EXPORTS = ("./manifest.json", "./manifest", "./static-manifest")
_EXPORT_CONDITIONS = ("smrt", "node", "import", "require", "default")
_ALL_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_PACKAGE_SECTIONS = ("dependencies", "optionalDependencies")
_PACKAGE_NAME = re.compile(r"(@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*")


class InstalledPackage(NamedTuple):
    name: str
    folder: Path  # as found; it may be a link
    manifest_paths: list[Path]  # best first

    @property
    def is_sibling(self) -> bool:
        """Whether it is a link to a package's own source, as a workspace makes them."""
        return (
            self.folder.is_symlink()
            and "node_modules" not in real_path(self.folder).parts
            and os.path.lexists(self.folder / "package.json")
        )


def read_package_json(folder: Path) -> Json:
    """Return a folder's package.json, or nothing if it is absent or broken."""
    try:
        return read_json(folder / "package.json", "package.json")
    except ManifestError:
        return {}


def package_name(folder: Path) -> str | None:
    name = read_package_json(folder).get("name")
    return name if name and isinstance(name, str) else None


def dependency_names(package_json: Json, sections: Iterable[str] = _ALL_SECTIONS) -> list[str]:
    listings = (package_json.get(section) for section in sections)
    return sorted({name for listing in listings if isinstance(listing, dict) for name in listing})


def _manifest_paths(folder: Path, package_json: Json) -> list[Path]:
    """Return the JSON files inside a package that may be its manifest, best first."""
    exports = package_json.get("exports")
    exported = [exports.get(key) for key in _MANIFEST_EXPORTS] if isinstance(exports, dict) else []
    places = (*_export_targets(exported), *_PACKAGE_MANIFESTS)
    paths = (folder / place for place in places if os.access(f"{folder}/{place}", os.F_OK))
    return [path for path in dict.fromkeys(paths) if confined(path, real_path(folder))]


def find_packages(
    root: Path, wanted: Iterable[str] = (), *, through_siblings: bool = False
) -> dict[str, InstalledPackage]:
    """Return, by name, what is installed for the project, and what its s-m-r-t packages need.

    Under pnpm a package's own dependencies are visible only from its real folder. Where several
    copies of a package are installed, the one nearest to the project wins.
    """
    found: dict[str, InstalledPackage] = {}
    declared = [*dependency_names(read_package_json(root)), *wanted]
    pending = deque([*_listed(root / "node_modules"), *_resolved(declared, root)])
    while pending:
        name, folder = pending.popleft()
        if name in found:
            continue
        package_json = read_package_json(folder)
        package = InstalledPackage(name, folder, _manifest_paths(folder, package_json))
        found[name] = package
        may_be_smrt = package.manifest_paths or name.startswith(FRAMEWORK_PREFIX)
        if may_be_smrt or (through_siblings and package.is_sibling):
            needed = dependency_names(package_json, _PACKAGE_SECTIONS)
            pending.extend(_resolved((n for n in needed if n not in found), real_path(folder)))
    return dict(sorted(found.items()))


def _listed(node_modules: Path) -> Iterator[tuple[str, Path]]:
    for folder in subfolders(node_modules):
        for member in subfolders(folder) if folder.name.startswith("@") else [folder]:
            if not member.name.startswith("."):
                yield member.relative_to(node_modules).as_posix(), member


def _resolved(names: Iterable[str], start: Path) -> Iterator[tuple[str, Path]]:
    searched = [f"{folder}/node_modules" for folder in (start, *start.parents)]
    for name in filter(_PACKAGE_NAME.fullmatch, names):
        if place := next(filter(os.path.isdir, (f"{folder}/{name}" for folder in searched)), None):
            yield name, Path(place)


def _export_targets(targets: list[Any]) -> Iterator[str]:
    pending = deque(targets)
    while pending:
        target = pending.popleft()
        if isinstance(target, dict):
            target = [target.get(condition) for condition in _EXPORT_CONDITIONS]
        if isinstance(target, list):
            pending.extendleft(reversed(target))
        elif isinstance(target, str) and target.isprintable() and re.match(r"\..*\.json$", target):
            yield target
