"""Which tables and columns a change to some files touches.

The package is booted twice, as it is and as it was, so a change to a base class or to a type
alias shows on every table that it reaches.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Literal

from smrt_diag.redact import scrub
from smrt_diag.smrt.manifests.boot import boot_manifests
from smrt_diag.smrt.manifests.fields import has_column
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.reading import source_file
from smrt_diag.smrt.manifests.records import Json, Manifest, MergedTable, RegisteredObject
from smrt_diag.smrt.scan.scanner import rescan
from smrt_diag.smrt.workspace.models import secret_columns
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import TableImpact, TableStatus

# Where a package's earlier version came from. None: it has none.
Baseline = Literal["git", "manifest"] | None

_DEFINING_INDEX_KEYS = ("columns", "unique", "where", "jsonPath", "nullsNotDistinct")


def schema_impact(
    package: Package, files: Collection[str], earlier_texts: Mapping[str, str] | None
) -> list[TableImpact]:
    """Return the tables that some changed files declare or alter, in the order of their names.

    `files` are paths inside the package. `earlier_texts` is git's text of those that it has, or
    None if git could not be asked.
    """
    current, earlier, baseline = _manifests_to_compare(package, files, earlier_texts)
    after = _Version(package, current)
    before = _Version(package, earlier or current)
    impacts = []
    for table in sorted(before.tables.keys() | after.tables.keys()):
        if impact := _table_impact(table, before, after, files, baseline):
            impacts.append(impact)
    return impacts


def _manifests_to_compare(
    package: Package, files: Collection[str], earlier_texts: Mapping[str, str] | None
) -> tuple[Manifest, Manifest | None, Baseline]:
    """Return the package's classes as they are, as they were, and where the latter came from."""
    if earlier_texts is not None:
        unchanged = {name: text for name, text in package.scan.texts.items() if name not in files}
        earlier = rescan(package.scan, {**unchanged, **earlier_texts}, package.needed)
        if earlier.entries or package.scan.entries:
            return package.scan, earlier, "git"
    if package.manifest and package.scan.entries:
        return package.scan, package.manifest, "manifest"
    return package.manifest or package.scan, None, None


class _Version:
    """A package's tables at one time."""

    def __init__(self, package: Package, manifest: Manifest) -> None:
        self.package = package
        self.manifest = manifest
        self.tables = boot_manifests([manifest, *package.needed], package.renamed_tables).tables
        self.unparsed_files = {problem.get("filePath") for problem in manifest.diagnostics}
        # For each table, the foreign keys that point at it, as "table.column".
        self.referrers: dict[str, list[str]] = defaultdict(list)
        for table in self.tables.values():
            for name, column in table.columns.items():
                if "foreignKey" in column:
                    self.referrers[column["foreignKey"]["table"]].append(f"{table.name}.{name}")

    def files_by_class(self, table: str) -> dict[RegisteredObject, set[str]]:
        """Return a table's classes, each with the package's files that it and its bases are in."""
        if table not in self.tables:
            return {}
        return {member: self._files_of(member) for member in self.tables[table].objects}

    def _files_of(self, member: RegisteredObject) -> set[str]:
        return {
            source_file(link.entry, self.package.folder) or ""
            for link in member.chain
            if link.manifest is self.manifest
        }


def _table_impact(
    table: str, before: _Version, after: _Version, files: Collection[str], baseline: Baseline
) -> TableImpact | None:
    """Return what the changed files do to one table, or None if they do not touch it."""
    old = before.tables.get(table)
    new = after.tables.get(table)
    files_by_class = before.files_by_class(table) | after.files_by_class(table)
    edited_classes = [
        member for member, own_files in files_by_class.items() if not own_files.isdisjoint(files)
    ]
    # A table may change through a file that holds none of its classes, such as a type alias's.
    # Only git can show that: against a manifest, the difference may be older than this change.
    if not edited_classes and (baseline != "git" or _are_identical(old, new)):
        return None
    impact = _compare(table, old, new)
    if not edited_classes and impact["status"] == "unchanged":
        return None

    latest = new or before.tables[table]
    table_files = {file for own_files in files_by_class.values() for file in own_files}
    # A file that does not parse would seem to have lost its classes.
    has_unparsed_file = not table_files.isdisjoint(before.unparsed_files | after.unparsed_files)
    if baseline is None or has_unparsed_file:
        impact = _empty_impact(table, "unknown")
    else:
        impact["comparedWith"] = baseline

    # If the change came from elsewhere, all of the table's classes and files are named.
    named_keys = {member.key for member in edited_classes or latest.objects}
    named_files = table_files.intersection(files) or table_files
    named_classes = [member for member in latest.objects if member.key in named_keys]
    impact["files"] = sorted(after.package.path(file) for file in named_files)
    impact["classes"] = sorted(named_keys)
    impact["columns"] = _declared_columns(named_classes)
    impact["sharedWith"] = [member.key for member in latest.objects if member.key not in named_keys]
    impact["referencedBy"] = after.referrers.get(table, [])
    return impact


def _are_identical(old: MergedTable | None, new: MergedTable | None) -> bool:
    """A quick test that spares most tables the work of `_compare`."""
    if old is None or new is None:
        return False
    return old.columns == new.columns and old.indexes == new.indexes


def _declared_columns(members: list[RegisteredObject]) -> list[str]:
    columns = [
        column_name(name)
        for member in members
        for name, field in member.fields.items()
        if has_column(field)
    ]
    return list(dict.fromkeys(columns))


def _compare(table: str, old: MergedTable | None, new: MergedTable | None) -> TableImpact:
    """Return a table's status, and the columns and indexes in which its two versions differ."""
    old_columns = _column_definitions(old)
    new_columns = _column_definitions(new)
    if old is None:
        impact = _empty_impact(table, "added")
    elif new is None:
        impact = _empty_impact(table, "removed")
    else:
        changed_indexes = _changed_indexes(old, new)
        differs = old_columns != new_columns or bool(changed_indexes)
        impact = _empty_impact(table, "changed" if differs else "unchanged")
        impact["changedIndexes"] = changed_indexes
    impact["addedColumns"] = [name for name in new_columns if name not in old_columns]
    impact["removedColumns"] = [name for name in old_columns if name not in new_columns]
    impact["changedColumns"] = [
        {"name": name, "before": scrub(old_columns[name]), "after": scrub(definition)}
        for name, definition in new_columns.items()
        if name in old_columns and old_columns[name] != definition
    ]
    return impact


def _empty_impact(table: str, status: TableStatus) -> TableImpact:
    return {
        "table": table,
        "status": status,
        "comparedWith": None,
        "files": [],
        "classes": [],
        "columns": [],
        "addedColumns": [],
        "removedColumns": [],
        "changedColumns": [],
        "changedIndexes": [],
        "sharedWith": [],
        "referencedBy": [],
    }


def _changed_indexes(old: MergedTable, new: MergedTable) -> list[str]:
    """Return the names of the indexes that were added, removed or redefined."""
    old_indexes = _index_definitions(old)
    new_indexes = _index_definitions(new)
    names = old_indexes.keys() | new_indexes.keys()
    return sorted(name for name in names if old_indexes.get(name) != new_indexes.get(name))


def _index_definitions(table: MergedTable) -> dict[str, list[object]]:
    # `or None`, because a key that is false or empty means the same as an absent one.
    return {
        index["name"]: [index.get(key) or None for key in _DEFINING_INDEX_KEYS]
        for index in table.indexes
    }


def _column_definitions(table: MergedTable | None) -> dict[str, str]:
    """Return each column's definition as text, such as "TEXT NOT NULL"."""
    if table is None:
        return {}
    secret = {column for member in table.objects for column in secret_columns(member.entry)}
    return {
        name: _column_definition(column, hide_default=name in secret)
        for name, column in table.columns.items()
    }


def _column_definition(column: Json, *, hide_default: bool) -> str:
    parts = [column["type"]]
    if column.get("notNull"):
        parts.append("NOT NULL")
    if column.get("unique"):
        parts.append("UNIQUE")
    if column.get("default") is not None:
        default = "***" if hide_default else _default_text(column["default"])
        parts.append(f"DEFAULT {default}")
    if key := column.get("foreignKey"):
        parts.append(f"REFERENCES {key['table']} ON DELETE {key.get('onDelete', 'NO ACTION')}")
    return " ".join(parts)


def _default_text(default: object) -> str:
    if isinstance(default, float) and default.is_integer():
        default = int(default)  # JavaScript writes 0.0 as 0
    return json.dumps(default, ensure_ascii=False, sort_keys=True)
