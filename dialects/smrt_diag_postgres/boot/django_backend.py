"""Django's backend for PostgreSQL, as `smrt_diag.sources.django.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any

VENDOR = "postgresql"
BACKEND = "django.db.backends.postgresql"

_ASSUMED_VERSION = 170000
_ASSUMED_POSTGIS = ("3.4.0", 3, 4, 0)


def stand_in(connection: Any) -> None:
    """Give the version, and merge parameters into SQL without a cursor."""
    quote = connection.SchemaEditorClass(connection, collect_sql=True).quote_value

    def compose_sql(sql: str, parameters: Any) -> str:
        if isinstance(parameters, dict):
            return sql % {name: quote(value) for name, value in parameters.items()}
        return sql if parameters is None else sql % tuple(map(quote, parameters))

    connection.pg_version = _ASSUMED_VERSION
    connection.ops.compose_sql = compose_sql
    connection.ops.postgis_version_tuple = lambda: _ASSUMED_POSTGIS
