"""SQLAlchemy's dialect for SQLite, as `smrt_diag.sources.sqlalchemy.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any

DEFAULT_SCHEMA = "main"
ASSUMED_VERSION = (3, 40)
CREATES_SCHEMAS = False


def dialect_class() -> Any:
    from sqlalchemy.dialects import registry

    return registry.load("sqlite")
