"""Working out what the other tools would look at, and what would mislead them."""

from dataclasses import dataclass, field
from pathlib import Path

from smrt_diag.about.results import Caveat, DatabaseFacts, Description, ProjectFacts, SchemaFacts
from smrt_diag.codes import Diagnostic, calls
from smrt_diag.connection.provenance import DatabaseHeader, not_connected
from smrt_diag.connection.resolve import NotConfigured, limits_for, origins_in_order
from smrt_diag.connection.settings import PYPROJECT, load_settings, project_root
from smrt_diag.dialect import Session
from smrt_diag.diff.options import AllowImport
from smrt_diag.envelope import Envelope
from smrt_diag.errors import DiagError
from smrt_diag.smrt.config.reader import find_config
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.packages import package_name
from smrt_diag.smrt.manifests.staleness import stale_manifest
from smrt_diag.smrt.system_tables import tables
from smrt_diag.smrt.system_tables.answers import locate
from smrt_diag.sources.kinds import choose_source
from smrt_diag.tools.arguments import DatabaseArguments

_MAIN_TABLES = {
    "migration-status": (tables.MIGRATIONS.name, "alembic_version"),
    "job-health": (tables.JOBS.name,),
    "schedule-health": (tables.SCHEDULES.name,),
    "dispatch-health": (tables.DISPATCHES.name,),
    "recent-changes": (tables.CHANGES.name,),
}
_DIFF_TOOLS = ("doctor", "runtime-schema-diff")
_DATABASE_TOOLS = (*_DIFF_TOOLS, *_MAIN_TABLES, "registry-drift")
_MANIFEST_TOOLS = (*_DIFF_TOOLS, "runtime-registry", "runtime-object", "registry-drift")
_MOST_BOOT_CAVEATS = 10

_DATABASE_ORDER = (
    f"The first that is set wins: dbUrl, SMRT_DEV_DB_URL, smrt.config, {PYPROJECT}, DATABASE_URL."
)
_WHY_THIS_SCHEMA = {
    "argument": "It was given as an argument.",
    "config": f"No argument names one, and [tool.smrt-diag] in {PYPROJECT} does.",
    "default": f"Neither an argument nor [tool.smrt-diag] in {PYPROJECT} names one.",
}


@dataclass
class _Notes:
    ok: bool = True
    diagnostics: list[Diagnostic] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)

    def distrust(self, tools: tuple[str, ...], why: str) -> None:
        self.caveats.append({"tools": list(tools), "why": why})

    def fail(self, tools: tuple[str, ...], error: DiagError) -> None:
        self.ok = False
        if error.diagnostic() not in self.diagnostics:
            self.diagnostics.append(error.diagnostic())
            self.distrust(tools, str(error))


def describe_project(
    database: DatabaseArguments, schema: object, allow_import: AllowImport
) -> Envelope[Description]:
    """Describe each part that can be described, whatever is wrong with the others."""
    root, notes = project_root(database.get("project")), _Notes()
    header, database_facts = _database(root, database, notes)
    try:
        schema_facts = _schema(root, schema, allow_import, notes)
    except DiagError as error:
        schema_facts = None
        notes.fail(_DIFF_TOOLS, error)
    data: Description = {
        **header,
        "project": _project(root),
        "database": database_facts,
        "schema": schema_facts,
        "unreliable": notes.caveats,
    }
    return Envelope(ok=notes.ok, diagnostics=notes.diagnostics, data=data)


def _project(root: Path) -> ProjectFacts:
    files = [find_config(root), root / PYPROJECT]
    names = [path.name for path in files if path and path.exists()]
    return {"name": package_name(root) or root.name, "configFiles": names}


def _database(
    root: Path, database: DatabaseArguments, notes: _Notes
) -> tuple[DatabaseHeader, DatabaseFacts]:
    winner, *outranked = origins_in_order(
        root, database.get("db_url"), database.get("env_file")
    ) or [""]
    facts: DatabaseFacts = {
        "origin": winner or None,
        "outranked": outranked,
        "why": _DATABASE_ORDER,
    }
    header = not_connected()
    try:
        _, resolved = locate(database)
        if isinstance(resolved, NotConfigured):
            notes.diagnostics.append(resolved.diagnostic)
            notes.distrust(_DATABASE_TOOLS, resolved.diagnostic["message"])
            return header, facts
        header["databaseType"] = resolved.target.engine
        header["displayUrl"] = resolved.target.display_url
        with resolved.open(limits_for(database.get("timeout"))) as session:
            header = resolved.header(session)
            facts["version"] = ".".join(map(str, session.version))
            facts["systemTables"] = _system_tables(session, notes)
    except DiagError as error:
        notes.fail(_DATABASE_TOOLS, error)
    return header, facts


def _system_tables(session: Session, notes: _Notes) -> list[str]:
    if session.is_snapshot:
        notes.distrust(_DATABASE_TOOLS, calls.DATABASE_SNAPSHOT.meaning)
    found = session.find_tables([*(spec.name for spec in tables.SYSTEM_TABLES), "alembic_version"])
    if idle := tuple(name for name, needs in _MAIN_TABLES.items() if not found.keys() & needs):
        notes.distrust(idle, "The database lacks the tables that these read.")
    return sorted(found)


def _schema(root: Path, schema: object, allow_import: AllowImport, notes: _Notes) -> SchemaFacts:
    choice = choose_source(root, load_settings(root), schema)
    if choice.kind == "manifest":
        registry = boot_project(root, choice.value)
        problems = [*registry.diagnostics, *stale_manifest(root, registry)]
        for problem in problems[:_MOST_BOOT_CAVEATS]:
            notes.distrust(_MANIFEST_TOOLS, problem["message"])
    elif choice.kind == "models" and isinstance(choice.value, str):
        may_import = allow_import == "named" or (allow_import, choice.origin) == (
            "configured",
            "config",
        )
        if not may_import:
            notes.distrust(_DIFF_TOOLS, f"This server may not import {choice.label}.")
    return {
        "kind": choice.kind,
        "label": choice.label,
        "origin": choice.origin,
        "why": _WHY_THIS_SCHEMA[choice.origin],
    }
