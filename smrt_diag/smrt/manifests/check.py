"""Checking that a project's manifests would boot cleanly in the app."""

from collections.abc import Iterator
from pathlib import Path

from smrt_diag.codes import Diagnostic
from smrt_diag.smrt.manifests import check_codes as codes
from smrt_diag.smrt.manifests import codes as boot_codes
from smrt_diag.smrt.manifests import ddl
from smrt_diag.smrt.manifests.classes import CORE_PACKAGE, ClassIndex
from smrt_diag.smrt.manifests.fields import BASE_FIELDS
from smrt_diag.smrt.manifests.records import Manifest, RegisteredObject, Registry
from smrt_diag.smrt.manifests.staleness import stale_manifest
from smrt_diag.text.wording import count

_REGISTER_FILE = ".smrt/register.js"
_FRAMEWORK_FIELDS = BASE_FIELDS | {"tenantId", "tenant_id"}
_MOST_FIELDS_OF_A_SHADOW = 1
_FEWEST_FIELDS_OF_THE_SHADOWED = 3

# The code under which the check reports each of these diagnostics of the boot.
_FROM_BOOT = {
    boot_codes.PROJECT_MANIFEST_MISSING.name: codes.MISSING_PROJECT_MANIFEST,
    boot_codes.DEPENDENCY_MANIFEST_INVALID.name: codes.DISCOVERY_ERROR,
    boot_codes.OBJECT_INVALID.name: codes.DISCOVERY_ERROR,
    boot_codes.AMBIGUOUS_PARENT.name: codes.AMBIGUOUS_EXTENDS,
    boot_codes.AMBIGUOUS_REFERENCE.name: codes.REGISTRY_COLLISION,
    boot_codes.TABLE_NAME_COLLISION.name: codes.REGISTRY_COLLISION,
}


def check_registry(registry: Registry, root: Path) -> list[Diagnostic]:
    """Return what is wrong with a booted project: errors first, and a pass last if it has none."""
    findings = [*_boot_findings(registry), *_dependency_findings(registry, root)]
    for manifest in registry.manifests:
        findings += _name_findings(manifest)
    findings += _namesake_findings(registry)
    findings += _table_findings(registry)
    findings += stale_manifest(root, registry, thorough=True)

    errors = [finding for finding in findings if finding["severity"] == "error"]
    others = [finding for finding in findings if finding["severity"] != "error"]
    if errors:
        return errors + others
    objects = count(len(registry.objects), "object")
    tables = count(len(registry.tables), "table")
    return [*others, codes.PASSED.diagnostic(f"booted {objects} into {tables}")]


def _boot_findings(registry: Registry) -> Iterator[Diagnostic]:
    """Yield the boot's own diagnostics, under the check's codes where it has one."""
    for diagnostic in registry.diagnostics:
        code = diagnostic["code"]
        if code == boot_codes.DEPENDENCY_MANIFEST_MISSING.name:
            continue  # `_dependency_findings` reports it as an error
        if code in _FROM_BOOT:
            yield _FROM_BOOT[code].diagnostic(diagnostic["message"])
        else:
            yield diagnostic


def _dependency_findings(registry: Registry, root: Path) -> Iterator[Diagnostic]:
    """Yield the needed packages that have no manifest, and those that nothing registers."""
    installed = {manifest.package_name: manifest for manifest in registry.manifests}
    with_models = []
    for name in _needed_packages(registry.project, installed):
        if name not in installed:
            yield codes.MISSING_DEPENDENCY_MANIFEST.diagnostic(f"no manifest of {name} was found")
        elif name != CORE_PACKAGE and installed[name].entries:
            with_models.append(name)
    if with_models and not (root / _REGISTER_FILE).is_file():
        message = f"{_REGISTER_FILE} is missing, so nothing registers {', '.join(with_models)}"
        yield codes.MISSING_CONSUMER_REGISTER.diagnostic(message)


def _needed_packages(project: Manifest | None, installed: dict[str | None, Manifest]) -> list[str]:
    """Return the project's dependencies, then theirs, and so on."""
    needed = list(project.dependencies) if project else []
    for name in needed:  # the list grows as it is walked
        if name in installed:
            needed += [other for other in installed[name].dependencies if other not in needed]
    return needed


def _name_findings(manifest: Manifest) -> Iterator[Diagnostic]:
    """Yield the entries whose key or `qualifiedName` is not their `package:Class`."""
    if not manifest.package_name:
        yield codes.MISSING_PACKAGE_NAME.diagnostic(f"{manifest.label} names no package")
    for key, entry in manifest.entries.items():
        package = entry.get("packageName") or manifest.package_name
        if not package:
            continue
        expected = f"{package}:{entry['className']}"
        if entry.get("qualifiedName", expected) != expected:
            message = f"{manifest.label} calls {expected} {entry['qualifiedName']}"
            yield codes.QUALIFIED_NAME_MISMATCH.diagnostic(message)
        if ":" in key and key != expected:
            message = f"{manifest.label} lists {expected} under {key}"
            yield codes.MANIFEST_KEY_MISMATCH.diagnostic(message)


def _namesake_findings(registry: Registry) -> Iterator[Diagnostic]:
    """Yield the project's own classes that have the name of an installed package's class."""
    project = registry.project
    # Registered anew without the project, whose classes replace the namesakes that they extend.
    installed = ClassIndex(manifest for manifest in registry.manifests if manifest is not project)
    for own in registry.objects.values():
        # An app's manifest also repeats the classes of its packages.
        if own.manifest is not project or own.key in installed.objects:
            continue
        for namesake in installed.resolve(own.name, None):
            code = codes.SHADOW_CLASS if _is_shadow(own, namesake) else codes.DUPLICATE_SHORT_NAME
            yield code.diagnostic(f"{own.key} has the same name as {namesake.key}")


def _is_shadow(own: RegisteredObject, namesake: RegisteredObject) -> bool:
    """Say whether a nearly empty class hides a full one of its name, without extending it."""
    return (
        all(ancestor.key != namesake.key for ancestor in own.ancestors)
        and _field_count(own) <= _MOST_FIELDS_OF_A_SHADOW
        and _field_count(namesake) >= _FEWEST_FIELDS_OF_THE_SHADOWED
    )


def _field_count(found: RegisteredObject) -> int:
    return len(found.fields.keys() - _FRAMEWORK_FIELDS)


def _table_findings(registry: Registry) -> Iterator[Diagnostic]:
    """Yield the tables that cannot be written as SQL."""
    for table in registry.tables.values():
        try:
            ddl.table_ddl(table, "postgres")  # the engine that uses every part of a table
        except ddl.DdlError as error:
            yield codes.DISCOVERY_ERROR.diagnostic(f"table {table.name}: {error}")
