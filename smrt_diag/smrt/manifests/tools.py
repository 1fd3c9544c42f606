"""The tools that answer from the booted registry, without a database."""

from collections import Counter
from typing import Annotated, Literal

from typing_extensions import TypedDict

from smrt_diag.codes import Diagnostic, calls
from smrt_diag.connection.provenance import BOOTED_REGISTRY, SOURCE_SCAN
from smrt_diag.connection.settings import project_root
from smrt_diag.errors import ArgumentError
from smrt_diag.redact import scrub_sql
from smrt_diag.smrt.manifests import codes, ddl
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.check import check_registry
from smrt_diag.smrt.manifests.naming import locale_key
from smrt_diag.smrt.manifests.records import RegisteredObject, Registry
from smrt_diag.smrt.manifests.snapshot import (
    ObjectRecord,
    RegistrySummary,
    object_record,
    shown_name,
    summarize,
)
from smrt_diag.smrt.manifests.summary import BootSummary, boot_summary
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, EngineName, Limit, ProjectPath
from smrt_diag.tools.paging import page_after_name
from smrt_diag.tools.tool import tool


class Page(TypedDict):
    returned: int
    matched: int
    limit: int
    cursor: str | None
    nextCursor: str | None


class SnapshotDiagnostic(TypedDict):
    severity: Literal["warn", "error"]
    code: str
    message: str


class Snapshot(TypedDict):
    provenance: str
    generatedAt: str
    summary: RegistrySummary
    objects: list[ObjectRecord]
    diagnostics: list[SnapshotDiagnostic]


class RegistryResult(TypedDict):
    provenance: str
    boot: BootSummary
    page: Page
    snapshot: Snapshot


class ObjectResult(TypedDict):
    provenance: str
    boot: BootSummary
    object: ObjectRecord | None
    ddl: str | None


class CheckSummary(TypedDict):
    passed: int
    warnings: int
    errors: int


class CheckResult(TypedDict):
    provenance: str
    ok: bool
    projectManifest: str | None
    packageName: str | None
    manifestCount: int
    findings: list[Diagnostic]
    summary: CheckSummary


@tool(verbatim=("boot", "page", "summary", "objects"))
def runtime_registry(
    *,
    project: ProjectPath = None,
    objects: Annotated[
        list[str] | None, Argument("Only these classes, by simple or qualified name.")
    ] = None,
    detail: Annotated[
        bool | None, Argument("List fields and methods. Default: only with `objects`.")
    ] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Answer[RegistryResult]:
    """List the classes and tables that an s-m-r-t app and its installed packages declare.

    Reads the manifests, or the source of an app that was never built. Needs no database.
    """
    root = project_root(project)
    registry = boot_project(root)
    wanted = set(objects or ())
    matched = [found for found in registry.objects.values() if not wanted or wanted & _names(found)]
    matched.sort(key=lambda found: locale_key(shown_name(found)))
    unmatched = wanted.difference(*map(_names, matched))
    page = page_after_name({shown_name(found) for found in matched}, cursor, limit, locale_key)
    shown = [found for found in matched if shown_name(found) in page.names]
    with_detail = bool(wanted) if detail is None else detail
    boot = boot_summary(registry, root)
    return Answer(
        diagnostics=[*registry.diagnostics, *map(_not_found, sorted(unmatched))],
        data={
            "provenance": _provenance(registry),
            "boot": boot,
            "page": {
                "returned": len(shown),
                "matched": len(matched),
                "limit": limit,
                "cursor": cursor or None,
                "nextCursor": page.next_cursor,
            },
            "snapshot": {
                "provenance": _provenance(registry),
                "generatedAt": boot["bootedAt"],
                "summary": summarize(registry),
                "objects": [object_record(found, root, with_detail) for found in shown],
                "diagnostics": list(map(_snapshot_diagnostic, registry.diagnostics)),
            },
        },
    )


@tool(verbatim=("data",))
def runtime_object(
    name: Annotated[str, Argument("Class name, simple or as `package:Class`, or its table.")],
    *,
    engine: Annotated[
        EngineName, Argument("Engine for the DDL. Default: abstract types, no indexes.")
    ] = None,
    project: ProjectPath = None,
) -> Answer[ObjectResult]:
    """Describe one s-m-r-t class: fields, methods, ancestors and the DDL of its table.

    The table includes the columns and indexes that subclasses in other packages add.
    """
    name = name.strip()
    if not name:
        raise ArgumentError("name: must not be empty")
    root = project_root(project)
    registry = boot_project(root)
    diagnostics = list(registry.diagnostics)
    record = sql = None
    matches = _classes_called(name, registry)
    if len(matches) == 1:
        record = object_record(matches[0], root, detail=True)
        sql = _table_sql(registry, matches[0], engine, diagnostics)
    elif matches:
        names = ", ".join(sorted(found.key for found in matches))
        diagnostics.append(codes.OBJECT_AMBIGUOUS.diagnostic(f"{name} may be any of {names}"))
    else:
        diagnostics.append(_not_found(name))
    return Answer(
        diagnostics=diagnostics,
        data={
            "provenance": _provenance(registry),
            "boot": boot_summary(registry, root),
            "object": record,
            "ddl": scrub_sql(sql) if sql else None,
        },
    )


@tool(verbatim=("projectManifest", "packageName", "code"))
def runtime_check(*, project: ProjectPath = None) -> Answer[CheckResult]:
    """Check that an s-m-r-t app's manifests boot: packages, names, tables and freshness.

    `data.ok` is false if any finding is an error. Needs no database.
    """
    root = project_root(project)
    registry = boot_project(root)
    findings = check_registry(registry, root)
    counts = Counter(finding["severity"] for finding in findings)
    own = registry.project
    return Answer(
        data={
            "provenance": registry.provenance,
            "ok": not counts["error"],
            "projectManifest": own.label if own and own.path else None,
            "packageName": own.package_name if own else None,
            "manifestCount": sum(manifest.path is not None for manifest in registry.manifests),
            "findings": findings,
            "summary": {
                "passed": counts["info"],
                "warnings": counts["warning"],
                "errors": counts["error"],
            },
        }
    )


def _classes_called(name: str, registry: Registry) -> list[RegisteredObject]:
    """Return the classes of a name, or else those of a table, less subclasses that share it."""
    classes = registry.objects.values()
    if named := [found for found in classes if name in _names(found)]:
        return named
    of_table = [found for found in classes if found.owns_table and found.table_name == name]
    return [
        found
        for found in of_table
        if all(ancestor.table_name != name for ancestor in found.ancestors)
    ]


def _names(found: RegisteredObject) -> set[str]:
    """Return the names by which a caller may ask for a class: qualified and simple."""
    return {found.key, found.name}


def _provenance(registry: Registry) -> str:
    return SOURCE_SCAN if registry.provenance == SOURCE_SCAN else BOOTED_REGISTRY


def _not_found(name: str) -> Diagnostic:
    return calls.OBJECT_NOT_FOUND.diagnostic(f"no class is called {name[:200]}")


def _snapshot_diagnostic(found: Diagnostic) -> SnapshotDiagnostic:
    return {
        "severity": "error" if found["severity"] == "error" else "warn",
        "code": found["code"],
        "message": found["message"],
    }


def _table_sql(
    registry: Registry, found: RegisteredObject, engine: str | None, diagnostics: list[Diagnostic]
) -> str | None:
    """Return the DDL of a class's table, or None. What it lacks is added to `diagnostics`."""
    table = registry.tables.get(found.table_name or "")
    try:
        if table is None:
            raise ddl.DdlError("its table is left out" if found.table_name else "it has no table")
        if engine is None:
            # The class's own columns come first, then those that subclasses add.
            own_order = found.entry.get("schema", {}).get("columns", {})
            names = [name for name in own_order | table.columns if name in table.columns]
            return ddl.preview(table.name, {name: table.columns[name] for name in names})
        written = ddl.table_ddl(table, engine)
    except ddl.DdlError as error:
        diagnostics.append(codes.DDL_UNAVAILABLE.diagnostic(f"no DDL for {found.key}: {error}"))
        return None
    omitted = [f"index {index['name']}" for index in written.omitted_indexes]
    omitted += [f"the foreign key on {column}" for column in written.omitted_keys]
    if omitted:
        message = f"{engine} cannot build {', '.join(omitted)}"
        diagnostics.append(codes.ENGINE_CANNOT_BUILD.diagnostic(message))
    return "\n".join(f"{statement};" for statement in written.statements)
