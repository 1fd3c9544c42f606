"""Booting a project: its manifest or its source, its installed packages, then the merge."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from smrt_diag.codes import registry as codes
from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.config.reader import read_config_value
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.manifests import fill_manifest, read_json, read_manifest
from smrt_diag.smrt.manifests.merge import merge_tables
from smrt_diag.smrt.manifests.packages import (
    FRAMEWORK_PREFIX,
    PROJECT_MANIFESTS,
    dependency_names,
    package_name,
    read_package_json,
)
from smrt_diag.smrt.manifests.records import Manifest, Problems, Registry

# The framework itself and its tools, whose absence hides none of an app's tables.
_TOOLING = frozenset(
    FRAMEWORK_PREFIX + name
    for name in (
        *("core", "tenancy", "config", "types", "svelte"),
        *("cli", "scanner", "vitest", "dev-mcp", "app-mcp"),
    )
)


def boot_project(root: Path, manifest_path: Path | None = None) -> Registry:
    """Boot the project's manifest, or else a scan of its source, with its packages.

    Raises `ManifestError` if the project's own manifest is broken. Any other fault is a
    diagnostic, and the rest still boots.
    """
    loader = PackageLoader()
    project: Manifest | None
    if manifest_path:
        root = package_folder(manifest_path) or root
        project = read_manifest(manifest_path, root, package_name(root))
    else:
        project = _project_manifest(root)
    if project:
        manifests = [project, *loader.built(root, project.dependencies)]
    else:
        manifests = _scanned_project(root, loader)
    registry = boot_manifests(
        manifests, read_table_names(root) if manifests else {}, loader.problems
    )
    _report_missing_packages(registry, root)
    return registry


def boot_manifests(
    manifests: Sequence[Manifest],
    table_names: Mapping[str, str] | None = None,
    earlier: Problems | None = None,
) -> Registry:
    """Register the manifests' objects in the order given, and merge their tables."""
    classes = ClassIndex(manifests, table_names)
    registry = Registry(list(manifests), classes.objects)
    for problems in filter(None, (earlier, *manifests)):
        registry.diagnostics += problems.diagnostics
        registry.unchecked += problems.unchecked
    for child, candidates in classes.ambiguous_parents.items():
        names = " or ".join(candidate.key for candidate in candidates)
        message = f"{child.key} extends {candidates[0].name}, which may be {names}"
        registry.diagnostics.append(codes.AMBIGUOUS_PARENT.diagnostic(message))
    registry.tables = merge_tables(classes, registry)
    return registry


def package_folder(manifest_path: Path) -> Path | None:
    """Return the folder of the package that a manifest in one of the usual places belongs to."""
    for place in PROJECT_MANIFESTS:
        if manifest_path.match(place):
            return manifest_path.parents[place.count("/")]
    return None


def read_table_names(root: Path) -> dict[str, str]:
    """Return `smrt.tableNames` of the config, which moves classes to tables of other names."""
    names = read_config_value(root, "smrt", "tableNames") or {}
    if not isinstance(names, dict) or not all(n and isinstance(n, str) for n in names.values()):
        raise ConfigError("smrt.tableNames must map `package:Class` names to table names")
    return names


def _project_manifest(root: Path) -> Manifest | None:
    for place in PROJECT_MANIFESTS:
        if os.path.lexists(path := root / place):
            document = read_json(path, place)
            # Bundlers and web apps have a `dist/manifest.json` of their own.
            if place == PROJECT_MANIFESTS[0] or document.keys() & {"objects", "moduleType"}:
                return fill_manifest(Manifest("project", path, place, package_name(root)), document)
    return None


def _scanned_project(root: Path, loader: PackageLoader) -> list[Manifest]:
    """Return a scan of the project, if it has models, and then its packages."""
    manifests, outcome = loader.needed(root), "no model source was found"
    if any(next(root.glob(sign), None) for sign in ("package.json", "src", "*.ts")):
        scanned = loader.scan(root, manifests)
        if scanned.entries or scanned.unchecked:
            manifests, outcome = [scanned, *manifests], "its objects come from its source"
            absent = set(dependency_names(read_package_json(root))) - loader.visible(root).keys()
            scanned.dependencies = tuple(
                sorted(n for n in absent if n.startswith(FRAMEWORK_PREFIX))
            )
    message = f"the project has neither {' nor '.join(PROJECT_MANIFESTS[:2])}; {outcome}"
    loader.problems.diagnostics.insert(0, codes.PROJECT_MANIFEST_MISSING.diagnostic(message))
    return manifests


def _report_missing_packages(registry: Registry, root: Path) -> None:
    """Warn of each. A build names development packages too, so only `dependencies` are gaps."""
    own = registry.project.dependencies if registry.project else ()
    broken = {gap.object for gap in registry.unchecked}
    needed = dependency_names(read_package_json(root), ["dependencies"])
    for name in registry.missing_packages:
        if name in own and name not in _TOOLING and name not in broken:
            message = f"{name} is not installed or not built, so its tables are unknown"
            if name in needed:
                registry.leave_out(name, codes.DEPENDENCY_MANIFEST_MISSING, message)
            else:
                registry.diagnostics.append(codes.DEPENDENCY_MANIFEST_MISSING.diagnostic(message))
