"""Which tables and columns a change to some files touches.

The package is booted twice, as it is and as it was, so a change to a base class or to a type
alias shows on every table that it reaches.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from smrt_diag.redact import scrub
from smrt_diag.smrt.manifests.boot import boot_manifests
from smrt_diag.smrt.manifests.fields import has_column
from smrt_diag.smrt.manifests.manifests import source_file
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.records import Json, Manifest, MergedTable, RegisteredObject
from smrt_diag.smrt.scan.scanner import rescan
from smrt_diag.smrt.workspace.models import secret_columns
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import TableImpact, TableStatus

Baseline = Literal["git", "manifest"] | None


def schema_impact(
    package: Package, files: Collection[str], earlier: Mapping[str, str] | None
) -> list[TableImpact]:
    """Report on changed `files`, by their paths in the package. `earlier` is git's text of them."""
    now, before, baseline = _versions(package, files, earlier)
    after, previous = _Version(package, now), _Version(package, before or now)
    return list(_impacts(previous, after, files, baseline))


def _versions(
    package: Package, files: Collection[str], earlier: Mapping[str, str] | None
) -> tuple[Manifest, Manifest | None, Baseline]:
    if earlier is not None:
        texts = {name: text for name, text in package.scan.texts.items() if name not in files}
        before = rescan(package.scan, texts | dict(earlier), package.needed)
        if before.entries or package.scan.entries:
            return package.scan, before, "git"
    if package.manifest and package.scan.entries:
        return package.scan, package.manifest, "manifest"
    return package.manifest or package.scan, None, None


class _Version:
    """A package's tables at one time."""

    def __init__(self, package: Package, manifest: Manifest) -> None:
        self.package = package
        self.manifest = manifest
        self.tables = boot_manifests([manifest, *package.needed], package.renamed_tables).tables
        self.unparsed = {found.get("filePath") for found in manifest.diagnostics}
        self.referrers: dict[str, list[str]] = defaultdict(list)
        for table in self.tables.values():
            for name, column in table.columns.items():
                if "foreignKey" in column:
                    self.referrers[column["foreignKey"]["table"]].append(f"{table.name}.{name}")

    def classes(self, table: str) -> dict[RegisteredObject, set[str]]:
        """Return a table's classes, each with the package's files that it and its bases are in."""
        members = self.tables[table].objects if table in self.tables else []
        return {
            member: {
                source_file(link.entry, self.package.folder) or ""
                for link in member.chain
                if link.manifest is self.manifest
            }
            for member in members
        }


def _impacts(
    before: _Version, after: _Version, files: Collection[str], baseline: Baseline
) -> Iterator[TableImpact]:
    for name in sorted(before.tables.keys() | after.tables.keys()):
        old, new = before.tables.get(name), after.tables.get(name)
        classes = before.classes(name) | after.classes(name)
        sources = {file for found in classes.values() for file in found}
        touched = [member for member, found in classes.items() if not found.isdisjoint(files)]
        if not touched and old and new and (old.columns, old.indexes) == (new.columns, new.indexes):
            continue
        impact = _compare(name, old, new)
        # Against a manifest, a difference elsewhere may be older than this change.
        if not touched and (baseline != "git" or impact["status"] == "unchanged"):
            continue
        impact["comparedWith"] = baseline
        # A file that does not parse would seem to have lost its classes.
        if not baseline or sources & (before.unparsed | after.unparsed):
            impact = _compare(name, new or old, new or old) | {"status": "unknown"}
        current = (new or before.tables[name]).objects
        own = {member.key for member in touched or current}
        members = [member for member in current if member.key in own]
        impact["files"] = sorted(map(after.package.path, sources.intersection(files) or sources))
        impact["classes"] = sorted(own)
        impact["columns"] = _declared_columns(members)
        impact["sharedWith"] = [member.key for member in current if member.key not in own]
        impact["referencedBy"] = after.referrers.get(name, [])
        yield impact


def _declared_columns(members: list[RegisteredObject]) -> list[str]:
    fields = (name for member in members for name, f in member.fields.items() if has_column(f))
    return list(dict.fromkeys(map(column_name, fields)))


def _compare(name: str, old: MergedTable | None, new: MergedTable | None) -> TableImpact:
    (was, old_indexes), (now, new_indexes) = _definitions(old), _definitions(new)
    changed = [column for column in now if was.get(column, now[column]) != now[column]]
    indexes = sorted(
        index
        for index in old_indexes.keys() | new_indexes.keys()
        if old_indexes.get(index) != new_indexes.get(index)
    )
    status: TableStatus = "unchanged" if was == now and not indexes else "changed"
    if not (old and new):
        status, indexes = "added" if new else "removed", []
    return {
        "table": name,
        "status": status,
        "comparedWith": None,
        "files": [],
        "classes": [],
        "columns": [],
        "addedColumns": [column for column in now if column not in was],
        "removedColumns": [column for column in was if column not in now],
        "changedColumns": [
            {"name": column, "before": scrub(was[column]), "after": scrub(now[column])}
            for column in changed
        ],
        "changedIndexes": indexes,
        "sharedWith": [],
        "referencedBy": [],
    }


def _definitions(table: MergedTable | None) -> tuple[dict[str, str], dict[str, object]]:
    """Return what defines each column and each index."""
    if table is None:
        return {}, {}
    traits = ("columns", "unique", "where", "jsonPath", "nullsNotDistinct")
    secret = {column for member in table.objects for column in secret_columns(member.entry)}
    return (
        {name: _describe(column, name in secret) for name, column in table.columns.items()},
        {index["name"]: [index.get(trait) or None for trait in traits] for index in table.indexes},
    )


def _describe(column: Json, is_secret: bool) -> str:
    parts = [column["type"]]
    if column.get("notNull"):
        parts.append("NOT NULL")
    if column.get("unique"):
        parts.append("UNIQUE")
    if (default := column.get("default")) is not None:
        whole = isinstance(default, float) and default.is_integer()  # JavaScript writes 0.0 as 0
        shown = json.dumps(int(default) if whole else default, ensure_ascii=False, sort_keys=True)
        parts.append(f"DEFAULT {'***' if is_secret else shown}")
    if key := column.get("foreignKey"):
        parts.append(f"REFERENCES {key['table']} ON DELETE {key.get('onDelete', 'NO ACTION')}")
    return " ".join(parts)
