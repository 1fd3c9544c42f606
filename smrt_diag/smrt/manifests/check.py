"""Checking that a project's manifests would boot cleanly in the app."""

from collections.abc import Iterator
from pathlib import Path

from smrt_diag.codes import Diagnostic
from smrt_diag.codes import registry as boot_codes
from smrt_diag.codes import runtime_check as codes
from smrt_diag.smrt.manifests import ddl
from smrt_diag.smrt.manifests.classes import FRAMEWORK_BASES, ClassIndex
from smrt_diag.smrt.manifests.fields import BASE_FIELDS
from smrt_diag.smrt.manifests.records import Json, Manifest, Registry
from smrt_diag.smrt.manifests.staleness import stale_manifest
from smrt_diag.text.wording import count

_REGISTER_FILE = ".smrt/register.js"
_FRAMEWORK_FIELDS = BASE_FIELDS | {"tenantId", "tenant_id"}
_MOST_FIELDS_OF_A_SHADOW, _FEWEST_FIELDS_OF_THE_SHADOWED = 1, 3

_FROM_BOOT = {
    boot_codes.PROJECT_MANIFEST_MISSING.name: codes.MISSING_PROJECT_MANIFEST,
    boot_codes.DEPENDENCY_MANIFEST_INVALID.name: codes.DISCOVERY_ERROR,
    boot_codes.OBJECT_INVALID.name: codes.DISCOVERY_ERROR,
    boot_codes.AMBIGUOUS_PARENT.name: codes.AMBIGUOUS_EXTENDS,
    boot_codes.AMBIGUOUS_REFERENCE.name: codes.REGISTRY_COLLISION,
    boot_codes.TABLE_NAME_COLLISION.name: codes.REGISTRY_COLLISION,
}


def check_registry(registry: Registry, root: Path) -> list[Diagnostic]:
    """Return the errors, then the warnings, then the pass if there is no error."""
    findings = [
        *_boot_findings(registry),
        *_dependency_findings(registry, root),
        *(finding for manifest in registry.manifests for finding in _name_findings(manifest)),
        *_namesake_findings(registry),
        *_table_findings(registry),
        *stale_manifest(root, registry, thorough=True),
    ]
    findings.sort(key=lambda finding: finding["severity"] != "error")
    if not findings or findings[0]["severity"] != "error":
        objects, tables = (
            count(len(registry.objects), "object"),
            count(len(registry.tables), "table"),
        )
        findings.append(codes.PASSED.diagnostic(f"booted {objects} into {tables}"))
    return findings


def _boot_findings(registry: Registry) -> Iterator[Diagnostic]:
    for found in registry.diagnostics:
        if found["code"] in _FROM_BOOT:
            yield _FROM_BOOT[found["code"]].diagnostic(found["message"])
        elif found["code"] != boot_codes.DEPENDENCY_MANIFEST_MISSING.name:  # an error, below
            yield found


def _dependency_findings(registry: Registry, root: Path) -> Iterator[Diagnostic]:
    installed = {manifest.package_name: manifest for manifest in registry.manifests}
    needed = list(registry.project.dependencies) if registry.project else []
    for name in needed:  # which grows
        if name in installed:
            needed += [other for other in installed[name].dependencies if other not in needed]
        else:
            yield codes.MISSING_DEPENDENCY_MANIFEST.diagnostic(f"no manifest of {name} was found")
    core = FRAMEWORK_BASES["SmrtObject"]
    providers = [n for n in needed if n != core and n in installed and installed[n].entries]
    if providers and not (root / _REGISTER_FILE).is_file():
        message = f"{_REGISTER_FILE} is missing, so nothing registers {', '.join(providers)}"
        yield codes.MISSING_CONSUMER_REGISTER.diagnostic(message)


def _name_findings(manifest: Manifest) -> Iterator[Diagnostic]:
    if not manifest.package_name:
        yield codes.MISSING_PACKAGE_NAME.diagnostic(f"{manifest.label} names no package")
    for key, entry in manifest.entries.items():
        package = entry.get("packageName") or manifest.package_name
        expected = f"{package}:{entry['className']}"
        if package and entry.get("qualifiedName", expected) != expected:
            message = f"{manifest.label} calls {expected} {entry['qualifiedName']}"
            yield codes.QUALIFIED_NAME_MISMATCH.diagnostic(message)
        if package and ":" in key and key != expected:
            message = f"{manifest.label} lists {expected} under {key}"
            yield codes.MANIFEST_KEY_MISMATCH.diagnostic(message)


def _namesake_findings(registry: Registry) -> Iterator[Diagnostic]:
    project = registry.project
    # Apart from the project, since a class that the project extends is no longer registered.
    installed = ClassIndex(manifest for manifest in registry.manifests if manifest is not project)
    for found in registry.objects.values():
        if project is None or found.manifest is not project or found.key in installed.objects:
            continue
        inherited = {ancestor.key for ancestor in found.ancestors}
        for other in installed.resolve(found.name, None):
            is_shadow = (
                other.key not in inherited
                and _field_count(found.entry) <= _MOST_FIELDS_OF_A_SHADOW
                and _field_count(other.entry) >= _FEWEST_FIELDS_OF_THE_SHADOWED
            )
            code = codes.SHADOW_CLASS if is_shadow else codes.DUPLICATE_SHORT_NAME
            yield code.diagnostic(f"{found.key} has the same name as {other.key}")


def _field_count(entry: Json) -> int:
    return len(entry["fields"].keys() - _FRAMEWORK_FIELDS)


def _table_findings(registry: Registry) -> Iterator[Diagnostic]:
    for table in registry.tables.values():
        try:
            ddl.table_ddl(table, "postgres")  # the engine that uses every part of a table
        except ddl.DdlError as error:
            yield codes.DISCOVERY_ERROR.diagnostic(f"table {table.name}: {error}")
