"""Booting a project: its manifest or its source, its installed packages, then the merge."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from smrt_diag.codes import registry as codes
from smrt_diag.connection.settings import ConfigError
from smrt_diag.connection.smrt_config import read_config_value
from smrt_diag.registry.classes import ClassIndex
from smrt_diag.registry.manifests import (
    ManifestError,
    file_mentions,
    fill_manifest,
    read_json,
    read_manifest,
)
from smrt_diag.registry.merge import merge_tables
from smrt_diag.registry.packages import (
    FRAMEWORK_PREFIX,
    PROJECT_MANIFESTS,
    Package,
    find_packages,
    package_name,
    project_manifest_paths,
)
from smrt_diag.registry.records import Manifest, Problems, Registry
from smrt_diag.textfiles import display_path


def boot_project(root: Path, manifest_path: Path | None = None) -> Registry:
    """Boot the project's manifest, or else a scan of its source, with its packages.

    Raises `ManifestError` if the project's own manifest is broken. Any other fault is a
    diagnostic, and the rest still boots.
    """
    problems = Problems()
    project: Manifest | None
    if manifest_path:
        root = package_folder(manifest_path) or root
        project = read_manifest(manifest_path, root, "project", package_name(root))
    else:
        project = _project_manifest(root)
    dependencies = load_dependencies(root, project.dependencies if project else (), problems)
    if project is None:
        project = _scanned_project(root, dependencies)
        outcome = "its objects come from its source" if project else "no model source was found"
        message = f"the project has neither {' nor '.join(PROJECT_MANIFESTS[:2])}; {outcome}"
        problems.diagnostics.insert(0, codes.PROJECT_MANIFEST_MISSING.diagnostic(message))
    manifests = [project, *dependencies] if project else dependencies
    return boot_manifests(manifests, read_table_names(root) if manifests else {}, problems)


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


def load_dependencies(
    root: Path, wanted: Iterable[str] = (), problems: Problems | None = None
) -> list[Manifest]:
    """Return the manifests of the installed s-m-r-t packages, sorted by package name."""
    wanted, problems = set(wanted), problems or Problems()
    manifests = []
    for name, package in find_packages(root, wanted).items():
        expected = name in wanted or name.startswith(FRAMEWORK_PREFIX)
        if manifest := package_manifest(name, package, expected, problems):
            manifests.append(manifest)
    return manifests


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
    for path in project_manifest_paths(root):
        label = display_path(path, root)
        document = read_json(path, label)
        # Bundlers and web apps have a `dist/manifest.json` of their own.
        if label == PROJECT_MANIFESTS[0] or document.keys() & {"objects", "moduleType"}:
            return fill_manifest(Manifest("project", path, label, package_name(root)), document)
    return None


def _scanned_project(root: Path, dependencies: Sequence[Manifest]) -> Manifest | None:
    if not any(next(root.glob(sign), None) for sign in ("package.json", "src", "*.ts")):
        return None
    from smrt_diag.registry.scan.scanner import scan_sources

    scanned = scan_sources(root, dependencies)
    return scanned if scanned.entries or scanned.unchecked else None


def package_manifest(
    name: str, package: Package, expected: bool, problems: Problems
) -> Manifest | None:
    """Return a package's first usable manifest, and report the broken ones before it."""
    faults: list[str] = []
    for path in package.manifest_paths:
        label = f"{name}/{display_path(path, package.folder)}"
        try:
            document = read_json(path, label)
            if document.get("moduleType") == "smrt" and document.get("artifactPurpose") != "test":
                manifest = fill_manifest(Manifest("dependency", path, label, name), document)
                problems.diagnostics += map(codes.DEPENDENCY_MANIFEST_INVALID.diagnostic, faults)
                return manifest
        except ManifestError as error:
            # Other kinds of package have files of the same name.
            if expected or file_mentions(path, b'"smrt"', b'"className"'):
                faults.append(str(error))
    if faults:
        problems.leave_out(name, codes.DEPENDENCY_MANIFEST_INVALID, faults[0])["packageName"] = name
    return None
