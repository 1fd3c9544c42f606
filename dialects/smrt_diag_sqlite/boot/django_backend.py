"""Django's backend for SQLite, as `smrt_diag.sources.django.renderer` needs it.

The project's own interpreter loads this file, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any

VENDOR = "sqlite"
BACKEND = "django.db.backends.sqlite3"


def stand_in(connection: Any) -> None:
    """Answer the probe for JSON."""
    connection.features.supports_json_field = True


def prepare_editor(editor: Any, operations: list[Any]) -> None:
    """Spare the editor its switching and checking of foreign keys."""
    connection = editor.connection
    connection.disable_constraint_checking = lambda: True
    connection.enable_constraint_checking = lambda: None
    connection.check_constraints = lambda table_names=None: None
