"""`registry-live`: the models that the running app has loaded, read anew at each call."""

from collections.abc import Iterator
from typing import Annotated, Any

from sqlalchemy import Column, MetaData, Table
from sqlalchemy.orm import Mapper, registry
from typing_extensions import TypedDict

from smrt_diag.codes import calls
from smrt_diag.connection.provenance import APP_REGISTRY
from smrt_diag.errors import ArgumentError
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, Limit
from smrt_diag.tools.paging import page_after_name
from smrt_diag.tools.tool import Tool

Record = dict[str, Any]

_DETAIL_KEYS = ("fields", "indexes")


class LiveRegistry(TypedDict):
    provenance: str
    registrySource: str
    snapshot: Record
    nextCursor: str | None


def live_registry_tool(models: object) -> Tool[..., LiveRegistry]:
    """Return the tool for the `models` of `dev_plane`."""

    def registry_live(
        objects: Annotated[
            list[str] | None, Argument("Only these, by class or table name.")
        ] = None,
        detail: Annotated[
            bool | None, Argument("List fields. Default: only with `objects`.")
        ] = None,
        limit: Limit = 200,
        cursor: Cursor = None,
    ) -> Answer[LiveRegistry]:
        """List the SQLAlchemy models and tables that the running app has loaded right now."""
        records = sorted(_records(models), key=lambda record: record["qualifiedName"])
        wanted = set(objects or ())
        matched = [record for record in records if not wanted or wanted & _names(record)]
        page = page_after_name({record["qualifiedName"] for record in matched}, cursor, limit)
        shown = [record for record in matched if record["qualifiedName"] in page.names]
        with_detail = bool(wanted) if detail is None else detail
        if not with_detail:
            shown = [_without_detail(record) for record in shown]
        summary = {
            "objectCount": len(records),
            "tableCount": len({record["tableName"] for record in records} - {None}),
        }
        missing = sorted(wanted.difference(*map(_names, matched)))
        return Answer(
            diagnostics=[
                calls.OBJECT_NOT_FOUND.diagnostic(f"no model is {name[:200]}") for name in missing
            ],
            data={
                "provenance": APP_REGISTRY,
                "registrySource": "live",
                "snapshot": {"provenance": APP_REGISTRY, "summary": summary, "objects": shown},
                "nextCursor": page.next_cursor,
            },
        )

    # The data is only names: no default, comment or row.
    return Tool(registry_live, verbatim=["data"])


def _names(record: Record) -> set[str]:
    return {record["name"], record["qualifiedName"], record["tableName"]}


def _without_detail(record: Record) -> Record:
    return {key: value for key, value in record.items() if key not in _DETAIL_KEYS}


def _records(models: object) -> Iterator[Record]:
    """Yield a record for each mapped class, and for each table that has no class."""
    mappers: set[Mapper[Any]] = set()
    tables: set[Table] = set()
    sources = models if isinstance(models, list | tuple) else [models]
    for source in sources:
        # SQLModel keeps its registry under another name than a declarative base does.
        holder = getattr(source, "_sa_registry", None) or getattr(source, "registry", source)
        metadata = getattr(source, "metadata", source)
        if not isinstance(metadata, MetaData):
            raise ArgumentError("the app must pass its declarative base as dev_plane(models=...)")
        if isinstance(holder, registry):
            mappers |= holder.mappers
        tables |= set(metadata.tables.values())
    yield from map(_model_record, mappers)
    for table in tables - {mapper.local_table for mapper in mappers}:
        fields = [_field(column.name, column) for column in table.columns]
        yield _record(table.name, table.fullname, table, fields)


def _model_record(mapper: Mapper[Any]) -> Record:
    model, table = mapper.class_, mapper.local_table
    fields = [
        _field(name, column)
        for name, column in mapper.columns.items()
        if isinstance(column, Column)
    ]
    fields += [
        {
            "name": link.key,
            "type": link.direction.name.lower(),
            "related": link.mapper.class_.__name__,
        }
        for link in mapper.relationships
    ]
    qualified = f"{model.__module__}:{model.__qualname__}"
    record = _record(model.__name__, qualified, table if isinstance(table, Table) else None, fields)
    return record | {"extends": mapper.inherits.class_.__name__ if mapper.inherits else None}


def _record(name: str, qualified: str, table: Table | None, fields: list[Record]) -> Record:
    return {
        "name": name,
        "qualifiedName": qualified,
        "tableName": table.fullname if table is not None else None,
        "fieldCount": len(fields),
        "fields": fields,
        "indexes": _indexes(table) if table is not None else [],
    }


def _indexes(table: Table) -> list[Record]:
    indexes = [
        {"name": index.name, "columns": index.columns.keys(), "unique": bool(index.unique)}
        for index in table.indexes
    ]
    return sorted(indexes, key=str)


def _field(name: str, column: Column[Any]) -> Record:
    return {
        "name": name,
        "column": column.name,
        "type": type(column.type).__name__,
        "required": not column.nullable,
        "primaryKey": column.primary_key,
        "references": sorted(key.target_fullname for key in column.foreign_keys),
    }
