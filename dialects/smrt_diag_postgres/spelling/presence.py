"""Conditions that tell whether a database has what a repair would give it."""

from dataclasses import replace

from smrt_diag.change import Change
from smrt_diag.model import Aspect, Column, Index, KeyKind, Name, Rule, SchemaObject, Table
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.syntax.names import qualified

_LOOKUPS = {
    traits.SCHEMA: "to_regnamespace",
    traits.COLLATION: "to_regcollation",
    **dict.fromkeys(traits.TYPE_KINDS, "to_regtype"),
    **dict.fromkeys((traits.SEQUENCE, traits.VIEW_INDEX, *traits.VIEW_KINDS), "to_regclass"),
}
# Each kind's catalog, its column for the name, and that for the table or schema.
_CATALOGS = {
    traits.TRIGGER: ("pg_trigger", "tgname", "tgrelid"),
    traits.POLICY: ("pg_policy", "polname", "polrelid"),
    traits.RULE: ("pg_rewrite", "rulename", "ev_class"),
    traits.EVENT_TRIGGER: ("pg_event_trigger", "evtname", ""),
    traits.DICTIONARY: ("pg_ts_dict", "dictname", "dictnamespace"),
    traits.CONFIGURATION: ("pg_ts_config", "cfgname", "cfgnamespace"),
}


def done_condition(change: Change, table_sql: str) -> str | None:
    """See `Speller.done_condition`. `table_sql` is how the repair names the change's table."""
    part, table = change.declared, table_lookup(table_sql)
    if isinstance(part, Column):
        return _column_condition(change, part, table)
    if isinstance(part, Index) and isinstance(change.live, Index) and _lacks_key(part, change.live):
        return has_key(part if part.named else replace(part, name=change.live.name), table)
    if isinstance(change.live, Rule):  # it is validated under its live name
        return f"NOT {has_rule(change.live, table, only_invalid=True)}"
    if change.live is not None:
        return None
    if isinstance(part, Table):
        return f"{table} IS NOT NULL"
    if isinstance(part, SchemaObject):
        return _has_object(part)
    if not isinstance(part, Rule) or _is_name_in_use(part, change.live_table):
        return None
    return has_rule(part, table)


def table_lookup(table_sql: str) -> str:
    """Return the expression by which the conditions here are told their table."""
    return f"to_regclass({quote_string(table_sql)})"


def is_not_null(column: Column, table: str) -> str:
    name = quote_string(column.name)
    return _exists("pg_attribute", f"attrelid = {table}", f"attname = {name}", "attnotnull")


def has_key(key: Index, table: str) -> str:
    """Return a condition that holds for a key's constraint, and not for its index alone."""
    is_primary = key.constraint is KeyKind.PRIMARY
    is_it = "contype = 'p'" if is_primary else f"conname = {quote_string(key.name)}"
    return _exists("pg_constraint", f"conrelid = {table}", is_it)


def _exists(catalog: str, *conditions: str) -> str:
    return f"EXISTS (SELECT FROM {catalog} WHERE {' AND '.join(conditions)})"


def _column_condition(change: Change, column: Column, table: str) -> str | None:
    conditions = [f"attrelid = {table}", f"attname = {quote_string(column.name)}"]
    if change.aspect is Aspect.TYPE:  # even a conversion to the same type is refused under a view
        conditions.append(f"format_type(atttypid, atttypmod) = {quote_string(column.type)}")
    elif change.live is not None:
        return None
    return _exists("pg_attribute", *conditions)


def _lacks_key(declared: Index, live: Index) -> bool:
    return declared.constraint is not None and live.constraint is None


def _is_name_in_use(rule: Rule, live: Table | None) -> bool:
    """Tell whether another live rule has the name that was generated for a missing one."""
    others: list[Rule] = [*live.indexes, *live.checks, *live.foreign_keys] if live else []
    return any(other.name == rule.name for other in others)


def has_rule(rule: Rule, table: str, *, only_invalid: bool = False) -> str:
    name = quote_string(rule.name)
    if isinstance(rule, Index):
        catalog, valid = "pg_index JOIN pg_class ON pg_class.oid = indexrelid", "indisvalid"
        is_it = "indisprimary" if rule.constraint is KeyKind.PRIMARY else f"relname = {name}"
        conditions = [f"indrelid = {table}", is_it]
    else:
        catalog, valid = "pg_constraint", "convalidated"
        conditions = [f"conrelid = {table}", f"conname = {name}"]
    return _exists(catalog, *conditions, *([f"NOT {valid}"] if only_invalid else []))


def _has_object(item: SchemaObject) -> str | None:
    name = qualified(item.name)
    if item.kind in _LOOKUPS:
        return f"{_LOOKUPS[item.kind]}({quote_string(name)}) IS NOT NULL"
    if item.kind.is_routine:
        return f"to_regprocedure({quote_string(f'{name}({item.detail})')}) IS NOT NULL"
    if item.kind == traits.CAST:
        source, target = map(quote_string, item.name.name[1:-1].split(" AS "))
        return _exists(
            "pg_cast", f"castsource = to_regtype({source})", f"casttarget = to_regtype({target})"
        )
    if item.kind not in _CATALOGS:
        return None
    catalog, name_column, holder_column = _CATALOGS[item.kind]
    conditions = [f"{name_column} = {quote_string(item.name.name)}"]
    if holder_column:
        lookup = "to_regclass" if item.table else "to_regnamespace"
        holder = qualified(item.table or Name("", item.name.schema))
        conditions.append(f"{holder_column} = {lookup}({quote_string(holder)})")
    return _exists(catalog, *conditions)
