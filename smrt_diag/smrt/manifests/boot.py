"""Booting a project: its manifest or its source, its installed packages, then the merge."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.config.reader import read_config_value
from smrt_diag.smrt.manifests import codes
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.merge import merge_tables
from smrt_diag.smrt.manifests.packages import (
    FRAMEWORK_PREFIX,
    dependency_names,
    package_name,
    read_package_json,
)
from smrt_diag.smrt.manifests.reading import fill_manifest, read_json, read_manifest
from smrt_diag.smrt.manifests.records import Manifest, Problems, Registry
from smrt_diag.smrt.signs import PROJECT_MANIFESTS

# The framework itself and its tools, whose absence hides none of an app's tables.
_TOOLING = frozenset(
    FRAMEWORK_PREFIX + name
    for name in (
        "core",
        "tenancy",
        "config",
        "types",
        "svelte",
        "cli",
        "scanner",
        "vitest",
        "dev-mcp",
        "app-mcp",
    )
)
# A folder without any of these holds no TypeScript project, and is not walked.
_PROJECT_SIGNS = ("package.json", "src", "*.ts")


def boot_project(root: Path, manifest_path: Path | None = None) -> Registry:
    """Return the registry of the project in `root`, with its installed packages.

    Its own classes come from `manifest_path`, or else from a manifest in the usual places, or else
    from a scan of its source. Raises `ManifestError` if its own manifest is broken. Any other fault
    is a diagnostic, and the rest still boots.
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
    table_names = read_table_names(root) if manifests else {}
    registry = boot_manifests(manifests, table_names, loader.problems)
    _report_missing_packages(registry, root)
    return registry


def boot_manifests(
    manifests: Sequence[Manifest],
    table_names: Mapping[str, str] | None = None,
    loading_problems: Problems | None = None,
) -> Registry:
    """Register the manifests' classes in the order given, and merge their tables.

    `table_names` is what `read_table_names` returns. `loading_problems` are those met while
    looking for the manifests; the registry lists them first.
    """
    classes = ClassIndex(manifests, table_names)
    registry = Registry(list(manifests), classes.objects)
    for problems in [loading_problems or Problems(), *manifests]:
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
    if not isinstance(names, dict) or not all(map(_is_table_name, names.values())):
        raise ConfigError("smrt.tableNames must map `package:Class` names to table names")
    return names


def _is_table_name(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _project_manifest(root: Path) -> Manifest | None:
    """Read the first manifest in the usual places. If it is broken, no other takes over."""
    for place in PROJECT_MANIFESTS:
        path = root / place
        if not os.path.lexists(path):
            continue
        document = read_json(path, place)
        # Bundlers and web apps have a `dist/manifest.json` of their own.
        is_smrt = place.startswith(".smrt/") or "objects" in document or "moduleType" in document
        if is_smrt:
            return fill_manifest(Manifest("project", path, place, package_name(root)), document)
    return None


def _scanned_project(root: Path, loader: PackageLoader) -> list[Manifest]:
    """Return the manifests of an unbuilt project: its scan, if it has models, and its packages."""
    packages = loader.needed(root)
    scanned = _scan_for_models(root, packages, loader)
    outcome = "its objects come from its source" if scanned else "no model source was found"
    message = f"the project has neither {' nor '.join(PROJECT_MANIFESTS[:2])}; {outcome}"
    loader.problems.diagnostics.insert(0, codes.PROJECT_MANIFEST_MISSING.diagnostic(message))
    return [scanned, *packages] if scanned else packages


def _scan_for_models(
    root: Path, packages: list[Manifest], loader: PackageLoader
) -> Manifest | None:
    """Return a scan of the project's source, or None if it shows no sign of a model."""
    if not any(any(root.glob(sign)) for sign in _PROJECT_SIGNS):
        return None
    scanned = loader.scan(root, packages)
    if not scanned.entries and not scanned.unchecked:
        return None
    # A build would list the s-m-r-t packages. Here only those that are not installed matter.
    installed = loader.visible(root)
    scanned.dependencies = tuple(
        name
        for name in dependency_names(read_package_json(root))
        if name.startswith(FRAMEWORK_PREFIX) and name not in installed
    )
    return scanned


def _report_missing_packages(registry: Registry, root: Path) -> None:
    """Warn of each package that the project's manifest names, and that did not boot.

    A build names development packages too. So only one under `dependencies` in package.json
    leaves a diff incomplete.
    """
    named_by_project = registry.project.dependencies if registry.project else ()
    already_reported = {gap.object for gap in registry.unchecked}
    needed_at_runtime = dependency_names(read_package_json(root), ["dependencies"])
    for name in registry.missing_packages:
        if name not in named_by_project or name in _TOOLING or name in already_reported:
            continue
        message = f"{name} is not installed or not built, so its tables are unknown"
        if name in needed_at_runtime:
            registry.leave_out(name, codes.DEPENDENCY_MANIFEST_MISSING, message)
        else:
            registry.diagnostics.append(codes.DEPENDENCY_MANIFEST_MISSING.diagnostic(message))
