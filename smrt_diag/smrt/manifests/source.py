"""A project's s-m-r-t manifests as the declared schema."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from smrt_diag.change import Change
from smrt_diag.codes import registry as codes
from smrt_diag.codes.schema import NOTHING_DECLARED
from smrt_diag.dialect import Dialect, Limits
from smrt_diag.errors import SourceError
from smrt_diag.model import Name, Schema, Script
from smrt_diag.smrt.manifests import ddl, tolerances
from smrt_diag.smrt.manifests.boot import boot_project, package_folder
from smrt_diag.smrt.manifests.literals import is_one_expression
from smrt_diag.smrt.manifests.records import MergedTable, Registry
from smrt_diag.smrt.manifests.staleness import stale_manifest
from smrt_diag.smrt.manifests.summary import boot_summary
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.text.wording import count

_LABEL = "the manifests' DDL"


def load_manifests(root: Path, manifest_path: Path | None) -> "ManifestSource":
    """Boot the given manifest, or the project's own, with the installed packages."""
    registry = boot_project(root, manifest_path)
    if not registry.manifests and not registry.unchecked:
        raise SourceError(
            "No manifests found: build the s-m-r-t app, name its folder with --project, "
            "or name a schema with --schema",
            NOTHING_DECLARED,
        )
    # A manifest in an unusual place need not have been built from this project's sources.
    if folder := package_folder(manifest_path) if manifest_path else root:
        registry.diagnostics += stale_manifest(folder, registry)
    return ManifestSource(
        _label(registry),
        registry.provenance,
        diagnostics=registry.diagnostics,
        unchecked=registry.unchecked,
        boot=dict(boot_summary(registry, root)),
        registry=registry,
    )


def _label(registry: Registry) -> str:
    packages = count(sum(m.kind == "dependency" for m in registry.manifests), "installed package")
    if registry.project is None:
        return packages
    return registry.project.label + (f" and {packages}" if registry.manifests[1:] else "")


@dataclass(kw_only=True)
class ManifestSource(DeclaredSource):
    """Tables that are booted apart from each other's faults, and compared with tolerance."""

    registry: Registry
    _notes: list[Change] = field(default_factory=list)

    def build(
        self, dialect: Dialect, version: tuple[int, ...], live: Callable[[], Schema], limits: Limits
    ) -> Schema:
        if dialect.name not in ddl.ENGINE_TYPES:
            raise SourceError(f"s-m-r-t has no DDL for {dialect.title}")
        spelled = self._spell(dialect.name)

        def boot(names: list[str]) -> Schema:
            return self._boot({name: spelled[name] for name in names}, dialect, live, limits)

        try:
            declared = boot(list(spelled))
        except SourceError as error:
            rejected = dict(_rejections(list(spelled), error, boot))
            for name, reason in rejected.items():
                self._leave_out(name, f"{dialect.title} rejects it: {reason}")
            declared = boot([name for name in spelled if name not in rejected])
        for name, written in spelled.items():
            key = dialect.key(Name(declared.default_schema, name))
            if key in declared.tables:
                merged, ours = self.registry.tables[name], declared.tables[key]
                omitted = written.omitted_indexes
                self._notes += [
                    tolerances.omitted_index(index, ours, dialect.title) for index in omitted
                ]
                self._notes += tolerances.align(merged, ours, live().tables.get(key), version)
        # One line, not a note each: on DuckDB this is every key that s-m-r-t generates.
        if keys := sum(len(written.omitted_keys) for written in spelled.values()):
            message = f"{dialect.title} cannot build {count(keys, 'declared foreign key')}"
            self.diagnostics.append(codes.ENGINE_CANNOT_BUILD.diagnostic(message))
            declared.ignored["foreign key"] = keys
        if missing := self.registry.missing_packages:
            declared.ignored["package not installed"] = len(missing)
        return declared

    def notes(self, engine: str) -> list[Change]:
        return self._notes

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
        spelled, later = {}, set(self.registry.tables)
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


def _rejections(
    names: list[str], error: SourceError, boot: Callable[[list[str]], Schema]
) -> Iterator[tuple[str, str]]:
    """Bisect tables that fail to boot together, down to those that fail alone."""
    if len(names) <= 1:
        # Without the position, which is in a script that nobody has.
        reason = str(error).removeprefix(_LABEL).lstrip(":0123456789 ")
        yield from ((name, reason) for name in names)
        return
    for half in (names[: len(names) // 2], names[len(names) // 2 :]):
        try:
            boot(half)
        except SourceError as narrower:
            yield from _rejections(half, narrower, boot)
