"""Django's backend for PostgreSQL, as `smrt_diag.sources.django.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

import re
import sys
from typing import Any

VENDOR = "postgresql"
BACKEND = "django.db.backends.postgresql"

_ASSUMED_VERSION = 170000
_ASSUMED_POSTGIS = ("3.4.0", 3, 4, 0)
_NONDETERMINISTIC = re.compile(
    r'COLLATION\s+(?:IF\s+NOT\s+EXISTS\s+)?"?([^\s"(]+)[^;]*deterministic\W+f', re.IGNORECASE
)


def stand_in(connection: Any) -> None:
    """Give the versions that a first connection would have asked for."""
    connection.pg_version = _ASSUMED_VERSION
    connection.ops.postgis_version_tuple = lambda: _ASSUMED_POSTGIS


def prepare_editor(editor: Any, operations: list[Any]) -> None:
    """Have the editor quote without a cursor, and know collations from the migrations."""
    connection, editors_quote = editor.connection, editor.quote_value

    def quote_value(value: Any) -> str:
        text: str = editors_quote(value)
        # Without a connection psycopg2 doubles backslashes, as servers before 9.1 wanted.
        is_psycopg2 = connection.Database is sys.modules.get("psycopg2")
        return text.replace("\\\\", "\\") if is_psycopg2 else text

    def compose_sql(sql: str, parameters: Any) -> str:
        return sql % tuple(map(quote_parameter, parameters))

    def quote_parameter(value: Any) -> str:
        # Before Django 5 the editor doubles each %, which a cursor does not.
        is_doubled = isinstance(value, str) and quote_value("%") == "'%%'"
        return quote_value(value).replace("%%", "%") if is_doubled else quote_value(value)

    nondeterministic = set()
    for operation in operations:
        if not getattr(operation, "deterministic", True):
            nondeterministic.add(operation.name)
        nondeterministic.update(_NONDETERMINISTIC.findall(str(getattr(operation, "sql", ""))))
    editor.quote_value = quote_value
    connection.ops.compose_sql = compose_sql
    # Only a deterministic collation gets an index for LIKE.
    editor._is_collation_deterministic = lambda name: name not in nondeterministic
