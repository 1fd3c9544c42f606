"""`registry-live`: the models that the running app has loaded, read anew at each call."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Column, MetaData, Table
from sqlalchemy.orm import Mapper, registry
from typing_extensions import TypedDict

from smrt_diag.codes import registry as codes
from smrt_diag.connection.provenance import APP_REGISTRY
from smrt_diag.errors import ArgumentError
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Cursor, Limit
from smrt_diag.tools.tool import Tool

Record = dict[str, Any]


class LiveRegistry(TypedDict):
    provenance: str
    registrySource: str
    snapshot: Record
    nextCursor: str | None


def live_registry_tool(models: object) -> Tool[..., LiveRegistry]:
    def registry_live(
        objects: Annotated[
            list[str] | None, Field(description="Only these, by class or table name.")
        ] = None,
        detail: Annotated[
            bool | None, Field(description="List fields. Default: only with `objects`.")
        ] = None,
        limit: Limit = 200,
        cursor: Cursor = None,
    ) -> Answer[LiveRegistry]:
        """List the SQLAlchemy models and tables that the running app has loaded right now."""
        records = sorted(_records(models), key=lambda record: record["qualifiedName"])
        wanted = set(objects or ())
        matched = [record for record in records if not wanted or wanted & _names(record)]
        rest = [record for record in matched if record["qualifiedName"] > (cursor or "")]
        page = rest[:limit]
        if not (bool(wanted) if detail is None else detail):
            page = [{k: v for k, v in r.items() if k not in ("fields", "indexes")} for r in page]
        summary = {
            "objectCount": len(records),
            "tableCount": len({record["tableName"] for record in records} - {None}),
        }
        missing = sorted(wanted.difference(*map(_names, matched)))
        return Answer(
            diagnostics=[
                codes.OBJECT_NOT_FOUND.diagnostic(f"no model is {n[:200]}") for n in missing
            ],
            data={
                "provenance": APP_REGISTRY,
                "registrySource": "live",
                "snapshot": {"provenance": APP_REGISTRY, "summary": summary, "objects": page},
                "nextCursor": page[-1]["qualifiedName"] if len(rest) > limit else None,
            },
        )

    # The data is only names: no default, comment or row.
    return Tool(registry_live, verbatim=["data"])


def _names(record: Record) -> set[str]:
    return {record["name"], record["qualifiedName"], record["tableName"]}


def _records(models: object) -> Iterator[Record]:
    mappers: set[Mapper[Any]] = set()
    tables: set[Table] = set()
    for source in models if isinstance(models, list | tuple) else [models]:
        # SQLModel keeps its registry under another name than a declarative base does.
        holder = getattr(source, "_sa_registry", None) or getattr(source, "registry", source)
        metadata = getattr(source, "metadata", source)
        if not isinstance(metadata, MetaData):
            raise ArgumentError("the app must pass its declarative base as dev_plane(models=...)")
        mappers |= holder.mappers if isinstance(holder, registry) else set()
        tables |= set(metadata.tables.values())
    yield from map(_model_record, mappers)
    for table in tables - {mapper.local_table for mapper in mappers}:
        yield _record(table.name, table.fullname, table, [_field(c.name, c) for c in table.columns])


def _model_record(mapper: Mapper[Any]) -> Record:
    model, table = mapper.class_, mapper.local_table
    fields = [_field(name, c) for name, c in mapper.columns.items() if isinstance(c, Column)]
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
    indexes = [
        {"name": index.name, "columns": index.columns.keys(), "unique": bool(index.unique)}
        for index in (table.indexes if table is not None else ())
    ]
    return {
        "name": name,
        "qualifiedName": qualified,
        "tableName": table.fullname if table is not None else None,
        "fieldCount": len(fields),
        "fields": fields,
        "indexes": sorted(indexes, key=str),
    }


def _field(name: str, column: Column[Any]) -> Record:
    return {
        "name": name,
        "column": column.name,
        "type": type(column.type).__name__,
        "required": not column.nullable,
        "primaryKey": column.primary_key,
        "references": sorted(key.target_fullname for key in column.foreign_keys),
    }
