"""Writing the sample app and its database into a new folder."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from smrt_diag.errors import ArgumentError, FileError
from smrt_diag.smrt.demo.story import MISSING_COLUMN, MISSING_TABLE, story_statements
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.ddl import creation_order, table_ddl

DATABASE = "shop.db"
POSTGRES_SCRIPT = "postgres.sql"
NEXT_DEPLOY = "next-deploy.sql"
_APP = files("smrt_diag.smrt.demo") / "app"
_PLACES = {
    "manifest.json": ".smrt/manifest.json",
    NEXT_DEPLOY: NEXT_DEPLOY,
    "package.json": "package.json",
    "smrt.config.ts": "smrt.config.ts",
}


def build_demo(folder: Path) -> None:
    """Write the app, its SQLite database, and the same database as a script for PostgreSQL."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ArgumentError(f"the demo needs a new or empty folder, and {folder.name} is not")
        (folder / ".smrt").mkdir(parents=True)
        for name, place in _PLACES.items():
            (folder / place).write_bytes((_APP / name).read_bytes())
        (folder / POSTGRES_SCRIPT).write_text(_script(folder, "postgres"), encoding="utf-8")
        with closing(sqlite3.connect(folder / DATABASE)) as connection:
            connection.executescript(_script(folder, "sqlite"))
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", error)
        raise FileError(f"cannot write the demo in {folder.name}: {cause}") from None


def _script(folder: Path, engine: str) -> str:
    tables = boot_project(folder).tables
    del tables[MISSING_TABLE].columns[MISSING_COLUMN]
    statements = [
        statement
        for table in creation_order(tables, engine)
        for statement in table_ddl(table, engine).statements
    ]
    statements += story_statements(engine, datetime.now(UTC))
    system_tables = (_APP / "system-tables.sql").read_text(encoding="utf-8")
    return "".join(["BEGIN;\n", system_tables, *(f"{s};\n" for s in statements), "COMMIT;\n"])
