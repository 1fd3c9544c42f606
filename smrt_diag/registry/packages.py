"""Finding the project's manifest and its installed packages, as Node would."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.registry.manifests import ManifestError, read_json
from smrt_diag.registry.records import Json

FRAMEWORK_PREFIX = "@happyvertical/smrt-"
PROJECT_MANIFESTS = (".smrt/manifest.json", "dist/manifest.json", "src/manifest/manifest.json")

_PACKAGE_MANIFESTS = ("dist/manifest.json", ".smrt/manifest.json", "src/manifest/manifest.json")
_MANIFEST_EXPORTS = ("./manifest.json", "./manifest", "./static-manifest")
_EXPORT_CONDITIONS = ("smrt", "node", "import", "require", "default")
_PROJECT_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_PACKAGE_SECTIONS = ("dependencies", "optionalDependencies")
_PACKAGE_NAME = re.compile(r"(@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*")


class Package(NamedTuple):
    folder: Path  # as found; it may be a link
    manifest_paths: list[Path]  # best first


def read_package_json(folder: Path) -> Json:
    """Return a folder's package.json, or nothing if it is absent or broken."""
    try:
        return read_json(folder / "package.json", "package.json")
    except ManifestError:
        return {}


def package_name(folder: Path) -> str | None:
    name = read_package_json(folder).get("name")
    return name if name and isinstance(name, str) else None


def project_manifest_paths(root: Path) -> list[Path]:
    return [root / place for place in PROJECT_MANIFESTS if os.path.lexists(root / place)]


def package_manifest_paths(folder: Path) -> list[Path]:
    """Return the JSON files inside a package that may be its manifest, best first."""
    exports = read_package_json(folder).get("exports")
    exported = [exports.get(key) for key in _MANIFEST_EXPORTS] if isinstance(exports, dict) else []
    places = (*_export_targets(exported), *_PACKAGE_MANIFESTS)
    paths = (folder / place for place in places if os.access(f"{folder}/{place}", os.F_OK))
    return [path for path in dict.fromkeys(paths) if _real(path).is_relative_to(_real(folder))]


def find_packages(root: Path, wanted: Iterable[str] = ()) -> dict[str, Package]:
    """Return, by name, what is installed for the project, and what its s-m-r-t packages need.

    Under pnpm a package's own dependencies are visible only from its real folder. Where several
    copies of a package are installed, the one nearest to the project wins.
    """
    found: dict[str, Package] = {}
    declared = [*_dependency_names(root, _PROJECT_SECTIONS), *wanted]
    pending = deque([*_listed(root / "node_modules"), *_resolved(declared, root)])
    while pending:
        name, folder = pending.popleft()
        if name in found:
            continue
        found[name] = Package(folder, package_manifest_paths(folder))
        if found[name].manifest_paths or name.startswith(FRAMEWORK_PREFIX):
            needed = (n for n in _dependency_names(folder, _PACKAGE_SECTIONS) if n not in found)
            pending.extend(_resolved(needed, _real(folder)))
    return dict(sorted(found.items()))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


def _subfolders(folder: Path) -> list[Path]:
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except OSError:
        return []
    return [folder / name for name in names if _is_folder(f"{folder}/{name}")]


def _is_folder(path: str) -> bool:
    return os.access(f"{path}/.", os.F_OK)  # false, not an error, for a link that loops


def _listed(node_modules: Path) -> Iterator[tuple[str, Path]]:
    for folder in _subfolders(node_modules):
        if folder.name.startswith("@"):
            yield from ((f"{folder.name}/{member.name}", member) for member in _subfolders(folder))
        else:
            yield folder.name, folder


def _resolved(names: Iterable[str], start: Path) -> Iterator[tuple[str, Path]]:
    searched = [f"{folder}/node_modules" for folder in (start, *start.parents)]
    for name in filter(_PACKAGE_NAME.fullmatch, names):
        if place := next(filter(_is_folder, (f"{folder}/{name}" for folder in searched)), None):
            yield name, Path(place)


def _dependency_names(folder: Path, sections: Iterable[str]) -> Iterator[str]:
    package_json = read_package_json(folder)
    for section in sections:
        if isinstance(package_json.get(section), dict):
            yield from package_json[section]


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
