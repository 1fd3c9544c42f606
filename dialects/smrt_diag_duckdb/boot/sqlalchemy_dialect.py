"""SQLAlchemy's dialect for DuckDB, as `smrt_diag.sources.sqlalchemy.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any

DEFAULT_SCHEMA = "main"
ASSUMED_VERSION = (2, 0)
CREATES_SCHEMAS = True

_SERIALS = {"SERIAL": "INTEGER", "SMALLSERIAL": "SMALLINT", "BIGSERIAL": "BIGINT"}


def dialect_class() -> Any:
    """Return the project's DuckDB dialect or else PostgreSQL's, less the types DuckDB lacks."""
    from sqlalchemy.dialects import registry
    from sqlalchemy.dialects.postgresql.base import PGDialect
    from sqlalchemy.exc import NoSuchModuleError

    try:
        base: Any = registry.load("duckdb")
    except (NoSuchModuleError, ImportError):
        base = PGDialect

    class DDLCompiler(base.ddl_compiler):  # type: ignore[misc]
        def get_column_specification(self, column: Any, **options: Any) -> str:
            name = self.preparer.format_column(column)
            text: str = super().get_column_specification(column, **options)
            first, space, rest = text[len(name) + 1 :].partition(" ")
            return f"{name} {_SERIALS[first]}{space}{rest}" if first in _SERIALS else text

    attribute = "type_compiler_cls" if hasattr(base, "type_compiler_cls") else "type_compiler"

    class TypeCompiler(getattr(base, attribute)):  # type: ignore[misc]
        def visit_JSONB(self, type_: Any, **options: Any) -> str:
            return "JSON"

    members = {"name": "duckdb", "ddl_compiler": DDLCompiler, attribute: TypeCompiler}
    return type("DuckDBDialect", (base,), members)
