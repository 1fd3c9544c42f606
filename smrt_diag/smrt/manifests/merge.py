"""Merging the registered classes into the tables that a database should have."""

from collections import defaultdict

from smrt_diag.smrt.manifests import codes, fields
from smrt_diag.smrt.manifests.classes import ClassIndex, unregistered_parent
from smrt_diag.smrt.manifests.indexes import ensure_conflict_index
from smrt_diag.smrt.manifests.naming import shorten
from smrt_diag.smrt.manifests.reading import declared_table
from smrt_diag.smrt.manifests.records import Json, MergedTable, Problems, RegisteredObject
from smrt_diag.smrt.manifests.references import AmbiguousReferenceError, link_foreign_keys


def merge_tables(classes: ClassIndex, problems: Problems) -> dict[str, MergedTable]:
    """Return the classes' tables, sorted by name.

    A table that cannot be merged is left out, and the reason is recorded in `problems`.
    """
    tables = {}
    for name, members in _members_by_table(classes).items():
        if unrelated := _unrelated_classes(members):
            message = f"table {name} is claimed by the unrelated classes {' and '.join(unrelated)}"
            problems.leave_out(name, codes.TABLE_NAME_COLLISION, message, name)
            continue
        try:
            tables[name] = _merge(name, members, classes)
        except AmbiguousReferenceError as error:
            problems.leave_out(name, codes.AMBIGUOUS_REFERENCE, str(error), name)
    return tables


def _members_by_table(classes: ClassIndex) -> dict[str, list[RegisteredObject]]:
    """Group the classes by table, in the order in which s-m-r-t merges them: parents first."""
    claims: defaultdict[str, list[RegisteredObject]] = defaultdict(list)
    for found in classes.objects.values():
        if found.owns_table and found.table_name:
            claims[found.table_name] += [found.table_root, found]
    return {name: sorted(set(claims[name]), key=_parents_first) for name in sorted(claims)}


def _parents_first(member: RegisteredObject) -> tuple[int, str]:
    return len(member.ancestors), member.key


def _unrelated_classes(members: list[RegisteredObject]) -> list[str]:
    """Return the key of one class of each family, or nothing if all are of one family."""
    if len(members) == 1:
        return []
    first_of_family: dict[RegisteredObject | str, str] = {}
    for member in members:
        first_of_family.setdefault(_family(member), member.key)
    return sorted(first_of_family.values()) if len(first_of_family) > 1 else []


def _family(member: RegisteredObject) -> RegisteredObject | str:
    """Return what the classes that may share a table have in common: their root, or its name."""
    if member.sti_root is None:
        return member
    # The children of a root that is not installed are still one family.
    return unregistered_parent(member) or member.sti_root


def _merge(name: str, members: list[RegisteredObject], classes: ClassIndex) -> MergedTable:
    """Make one family's table. Of two columns, indexes or checks of one name, the first stays."""
    root = members[0]
    shared = root.sti_root is not None
    contributed = {member: fields.class_columns(member, shared) for member in members}

    columns = _root_columns(root, contributed[root], shared)
    for member in members[1:]:
        for column_name, column in contributed[member].items():
            columns.setdefault(column_name, column)

    indexes: dict[str, Json] = {}
    checks: dict[str, Json] = {}
    for member in members:
        for index in _block_indexes(member):
            indexes.setdefault(index["name"], index)
        for check in member.schema_block.get("checks", ()):
            checks.setdefault(check["name"], check)

    table = MergedTable(name, members, columns, list(indexes.values()), list(checks.values()))
    for member in members:
        link_foreign_keys(table, member, contributed[member], classes)
    # A family's real root decides the conflict key. If that root is not installed, the indexes
    # that the build copied into the child are the only record of it.
    is_root_missing = shared and unregistered_parent(root) is not None
    if not (is_root_missing and table.indexes):
        ensure_conflict_index(table)
    return table


def _root_columns(root: RegisteredObject, own: dict[str, Json], shared: bool) -> dict[str, Json]:
    """Return the base columns overlaid with the root's own, or those alone if they hold a key."""
    has_own_key = any(column.get("primaryKey") and name != "id" for name, column in own.items())
    if has_own_key:
        return dict(own)
    return fields.base_columns(root.config, shared) | own


def _block_indexes(member: RegisteredObject) -> list[Json]:
    """Return the indexes of a class's `schema` block, renamed if its table was."""
    # An index that is a bare string is an old form, which s-m-r-t skips.
    indexes = [index for index in member.schema_block.get("indexes", ()) if isinstance(index, dict)]
    if not member.is_table_renamed:
        return indexes
    old_prefix = f"{declared_table(member.entry)}_"
    new_prefix = f"{member.table_name}_"
    return [
        {**index, "name": shorten(new_prefix + index["name"].removeprefix(old_prefix))}
        for index in indexes
    ]
