"""SQLAlchemy's dialect for PostgreSQL, as `smrt_diag.sources.sqlalchemy.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any

DEFAULT_SCHEMA = "public"
ASSUMED_VERSION = (17,)
CREATES_SCHEMAS = True

# SQLAlchemy 2.1 leaves a computed column's storage to PostgreSQL 18, and says STORED to the rest.
_STORED_BEFORE_18 = " STORED /* before 18 */"


def dialect_class() -> Any:
    from sqlalchemy.dialects import registry

    base: Any = registry.load("postgresql")

    class DDLCompiler(base.ddl_compiler):  # type: ignore[misc]
        def visit_computed_column(self, computed: Any, **options: Any) -> str:
            text: str = super().visit_computed_column(computed, **options)
            return text + _STORED_BEFORE_18 if text.endswith(")") else text

    return type("PostgresDialect", (base,), {"ddl_compiler": DDLCompiler})


def for_version(sql: str, version: tuple[int, ...]) -> str:
    return sql.replace(_STORED_BEFORE_18, "" if version >= (18,) else " STORED")
