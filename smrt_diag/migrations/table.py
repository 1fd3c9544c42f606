"""The table of migration tools. A folder is read as by the first whose layout it matches."""

from collections.abc import Iterable

from smrt_diag.migrations.history import History, Layout

_FILES = "smrt_diag.migrations.histories"

SMRT = History(
    "s-m-r-t",
    ("_smrt_schema_migrations", "_smrt_*"),
    reader="smrt_diag.smrt.system_tables.migrations:read_progress",
    app_declares_tables=True,
)

HISTORIES = (
    SMRT,
    History(
        "Alembic", ("alembic_version", "alembic_version*"), reader=f"{_FILES}.alembic:read_progress"
    ),
    History(
        "Prisma",
        ("_prisma_migrations",),
        Layout(marker_file="migration_lock.toml"),
        order=f"{_FILES}.prisma:order",
    ),
    History(
        "Sqitch",
        layout=Layout("sqitch.plan", scripts_folder="deploy", other_folders=("revert", "verify")),
        order=f"{_FILES}.sqitch:order",
    ),
    History(
        "Flyway",
        ("flyway_schema_history", "schema_version"),
        Layout(file_name=r"[vb]\d[\d._]*__|r__", undo_file=r"u\d[\d._]*__"),
        order=f"{_FILES}.flyway:order",
    ),
    History(
        "dbmate",
        ("schema_migrations",),
        Layout(up_marker=r"migrate:[ \t]*up\b", down_marker=r"migrate:[ \t]*down\b"),
    ),
    History(
        "goose",
        ("goose_db_version",),
        Layout(up_marker=r"\+goose[ \t]+up\b", down_marker=r"\+goose[ \t]+down\b"),
    ),
    History(
        "sql-migrate",
        ("gorp_migrations",),
        Layout(up_marker=r"\+migrate[ \t]+up\b", down_marker=r"\+migrate[ \t]+down\b"),
    ),
    History(
        "node-pg-migrate",
        ("pgmigrations",),
        Layout(up_marker=r"up migration[ \t]*$", down_marker=r"down migration[ \t]*$"),
    ),
    History("tern", ("schema_version",), Layout(down_marker="-- create above / drop below")),
    History("MyBatis", layout=Layout(down_marker=r"//[ \t]*@undo\b")),
    History("Atlas", ("atlas_schema_revisions",)),
    History("Cloudflare D1", ("d1_migrations",)),
    History("Diesel", ("__diesel_schema_migrations",)),
    History("Django", ("django_migrations",)),
    History("Drizzle", ("__drizzle_migrations",)),
    History("Entity Framework", ("__efmigrationshistory",)),
    History("golang-migrate", ("schema_migrations",)),
    History("Knex", ("knex_migrations", "knex_migrations_lock")),
    History("Kysely", ("kysely_migration", "kysely_migration_lock")),
    History("Liquibase", ("databasechangelog", "databasechangeloglock")),
    History("Rails", ("schema_migrations", "ar_internal_metadata")),
    History("Sequelize", ("sequelizemeta",)),
    History("sqlx", ("_sqlx_migrations",)),
    History("yoyo", ("_yoyo_migration", "_yoyo_*", "yoyo_lock")),
    # It replicates and does not migrate, but its tables are as little the app's.
    History("Litestream", ("_litestream_*",)),
)


class OwnTables:
    """The names of the tables that some tools keep for themselves."""

    def __init__(self, histories: Iterable[History]) -> None:
        self._names = {table for history in histories for table in history.tables}
        self._prefixes = tuple(name[:-1] for name in self._names if name.endswith("*"))

    def __contains__(self, table: str) -> bool:
        name = table.lower()
        return name in self._names or name.startswith(self._prefixes)
