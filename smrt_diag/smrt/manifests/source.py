"""A project's s-m-r-t manifests as the declared schema."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from smrt_diag.change import Change
from smrt_diag.connection.context import Context
from smrt_diag.dialect import Dialect, Limits, Session
from smrt_diag.errors import NothingDeclaredError, ScriptError, SourceError
from smrt_diag.model import Name, Schema, Script
from smrt_diag.smrt.manifests import codes, ddl, tolerances
from smrt_diag.smrt.manifests.boot import boot_project, package_folder
from smrt_diag.smrt.manifests.literals import is_one_expression
from smrt_diag.smrt.manifests.records import MergedTable, Registry
from smrt_diag.smrt.manifests.staleness import stale_manifest
from smrt_diag.smrt.manifests.summary import boot_summary
from smrt_diag.smrt.signs import is_smrt_folder
from smrt_diag.sources.declared import Declaration, DeclaredSource
from smrt_diag.sources.kinds import Caveat, SourceChoice
from smrt_diag.system.bisecting import failing_items
from smrt_diag.text.wording import count

_LABEL = "the manifests' DDL"
_MOST_CAVEATS = 10


class NoManifestsError(NothingDeclaredError):
    headline = "No manifests found"


def load(choice: SourceChoice, context: Context) -> "ManifestSource":
    return load_manifests(context.code_root, _manifest_path(choice))


def caveats(choice: SourceChoice, context: Context) -> list[Caveat]:
    registry = boot_project(context.code_root, _manifest_path(choice))
    problems = [*registry.diagnostics, *stale_manifest(context.code_root, registry)]
    return [Caveat("manifests", problem["message"]) for problem in problems[:_MOST_CAVEATS]]


def _manifest_path(choice: SourceChoice) -> Path | None:
    return choice.named.path if choice.named.text else None


def load_manifests(root: Path, manifest_path: Path | None) -> "ManifestSource":
    """Boot the given manifest, or the project's own, with the installed packages."""
    registry = boot_project(root, manifest_path)
    if not registry.manifests and not registry.unchecked:
        raise NoManifestsError(_advice(root))
    # A manifest in an unusual place need not have been built from this project's sources.
    if folder := package_folder(manifest_path) if manifest_path else root:
        registry.diagnostics += stale_manifest(folder, registry)
    return ManifestSource(registry, root)


def _advice(root: Path) -> str:
    if is_smrt_folder(root):
        return (
            f"{NoManifestsError.headline}: build the s-m-r-t app, name its folder with --project, "
            "or name a schema with --schema"
        )
    from smrt_diag.sources.suggestions import no_schema_advice

    return no_schema_advice(root)


def _label(registry: Registry) -> str:
    packages = count(sum(m.kind == "dependency" for m in registry.manifests), "installed package")
    if registry.project is None:
        return packages
    return registry.project.label + (f" and {packages}" if registry.manifests[1:] else "")


class ManifestSource(DeclaredSource):
    """Tables that are booted apart from each other's faults, and compared with tolerance."""

    def __init__(self, registry: Registry, root: Path) -> None:
        super().__init__(_label(registry), registry.provenance)
        self.registry = registry
        # The registry's own lists, to which leaving a table out adds.
        self.diagnostics = registry.diagnostics
        self.unchecked = registry.unchecked
        self.boot = dict(boot_summary(registry, root))
        self._spelled: dict[str, ddl.TableDdl] | None = None

    def declare(self, session: Session, live: Callable[[], Schema], limits: Limits) -> Declaration:
        """Return the built schema, with each table aligned to its live namesake."""
        dialect, built = session.dialect, super().declare(session, live, limits).schema
        declared = replace(built, tables=dict(built.tables))
        notes: list[Change] = []
        for name, written in self._spell(dialect.name).items():
            key = dialect.key(Name(declared.default_schema, name))
            if key not in declared.tables:
                continue
            merged, ours = self.registry.tables[name], declared.tables[key]
            for index in written.omitted_indexes:
                notes.append(tolerances.omitted_index(index, ours, dialect.title))
            theirs = live().tables.get(key)
            declared.tables[key], remarks = tolerances.align(merged, ours, theirs, session.version)
            notes += remarks
        return Declaration(declared, notes)

    def build(self, session: Session, live: Callable[[], Schema], limits: Limits) -> Schema:
        dialect = session.dialect
        if dialect.name not in ddl.ENGINE_TYPES:
            raise SourceError(f"s-m-r-t has no DDL for {dialect.title}")
        spelled = self._spell(dialect.name)

        def boot(names: Sequence[str]) -> Schema:
            return self._boot({name: spelled[name] for name in names}, dialect, live, limits)

        try:
            declared = boot(list(spelled))
        except SourceError:
            rejected = dict(failing_items(list(spelled), boot, SourceError))
            for name, error in rejected.items():
                # Without the position, which is in a script that nobody has.
                reason = error.reason if isinstance(error, ScriptError) else str(error)
                self._leave_out(name, f"{dialect.title} rejects it: {reason}")
            declared = boot([name for name in spelled if name not in rejected])
        # One line, not a note each: on DuckDB this is every key that s-m-r-t generates.
        if keys := sum(len(written.omitted_keys) for written in spelled.values()):
            message = f"{dialect.title} cannot build {count(keys, 'declared foreign key')}"
            self.diagnostics.append(codes.ENGINE_CANNOT_BUILD.diagnostic(message))
            declared.ignored["foreign key"] = keys
        if missing := self.registry.missing_packages:
            declared.ignored["package not installed"] = len(missing)
        return declared

    def excuse(self, change: Change, engine: str) -> str | None:
        table = change.declared_table and self.registry.tables.get(change.declared_table.name.name)
        return tolerances.excuse(change, table, engine) if table else None

    def backfill(self, table: str, column: str, engine: str) -> str | None:
        merged = self.registry.tables.get(table)
        sql = merged.columns.get(column, {}).get("backfill") if merged else None
        return sql if sql and is_one_expression(sql) else None

    def _leave_out(self, table: str, reason: str) -> None:
        message = f"table {table} is left out, because {reason}"
        self.registry.leave_out(table, codes.OBJECT_INVALID, message, table)

    def _spell(self, engine: str) -> dict[str, ddl.TableDdl]:
        """Return each table's statements, in the order in which they can run."""
        if self._spelled is not None:
            return self._spelled
        self._spelled = spelled = {}
        later = set(self.registry.tables)
        for table in ddl.creation_order(self.registry.tables, engine):
            later.remove(table.name)
            try:
                spelled[table.name] = ddl.table_ddl(table, engine, later)
            except ddl.DdlError as error:
                self._leave_out(table.name, str(error))
        return spelled

    def _boot(
        self,
        spelled: dict[str, ddl.TableDdl],
        dialect: Dialect,
        live: Callable[[], Schema],
        limits: Limits,
    ) -> Schema:
        stand_ins = _stand_ins([self.registry.tables[name] for name in spelled], dialect.name)
        parts = [*(ddl.table_ddl(table, dialect.name) for table in stand_ins), *spelled.values()]
        statements = [sql for part in parts for sql in part.statements]
        statements += [sql for part in parts for sql in part.afterwards]
        script = Script(_LABEL, "".join(f"{sql};\n" for sql in statements))
        schema = dialect.boot([script], live, limits)
        for table in stand_ins:
            schema.tables.pop(dialect.key(Name(schema.default_schema, table.name)), None)
        return schema


def _stand_ins(tables: list[MergedTable], engine: str) -> list[MergedTable]:
    """Return bare tables for the foreign keys that point outside `tables`."""
    present = {table.name for table in tables}
    stand_ins: dict[str, MergedTable] = {}
    for table in tables:
        for name, key in ddl.foreign_keys(table, engine):
            if key["table"] not in present:
                target = stand_ins.setdefault(key["table"], MergedTable(key["table"], [], {}, []))
                column = {"type": table.columns[name]["type"], "unique": True}
                target.columns[key["column"]] = column
    return list(stand_ins.values())
