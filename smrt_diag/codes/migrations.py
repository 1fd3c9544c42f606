"""Migrations."""

from smrt_diag.codes import Code

ALEMBIC_UNREADABLE = Code(
    "alembic_unreadable",
    "warning",
    "Alembic's configuration, revision files or version table cannot be read without running code.",
    "Fix the file that the message names; revision ids and links must be literals.",
)
ALEMBIC_FILES_NOT_FOUND = Code(
    "alembic_files_not_found",
    "info",
    "The database has Alembic stamps, but no Alembic revisions were found in the project.",
    "Pass --project with the folder that holds them, or set ALEMBIC_CONFIG.",
)
DATABASE_AHEAD = Code(
    "database_ahead",
    "warning",
    "The database has migrations that no file has, so a difference may be their work.",
    "Check out the code that migrated it, or pass --at head.",
)
HISTORY_SQUASHED = Code(
    "history_squashed",
    "info",
    "Applied migrations are older than the folder's oldest file or baseline, which replaced them.",
    "Nothing: the baseline counts as applied.",
)
PENDING_NOT_TOLD = Code(
    "pending_not_told_from_drift",
    "warning",
    "The migration history cannot be read, so a difference may be a pending migration's work.",
    "Run the GRANT in the message, or pass --at head.",
)
MIGRATION_FAILED = Code(
    "migration_failed",
    "error",
    "A migration failed, so the database may lack what the code expects.",
    "Fix the cause in its error, then run the migrations again.",
)
MIGRATION_FILES_NOT_FOUND = Code(
    "migration_files_not_found",
    "info",
    "The database has a migration history, but without its files nothing tells what is pending.",
    "Pass their folder as --schema, or the project's root as --project.",
)
