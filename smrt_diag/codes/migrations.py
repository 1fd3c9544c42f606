"""Migrations."""

from smrt_diag.codes import Code

MIGRATION_FAILED = Code(
    "migration_failed",
    "error",
    "A migration failed, so the database may lack what the code expects.",
    "Fix the cause in its error, then run `smrt db:migrate` again.",
)
MIGRATION_UNFINISHED = Code(
    "migration_unfinished",
    "warning",
    "A migration is recorded as started or queued, and has not finished.",
    "If no deploy is under way it was interrupted: run `smrt db:migrate` again.",
)
MIGRATION_ROLLED_BACK = Code(
    "migration_rolled_back",
    "info",
    "A migration was rolled back and has not been applied again.",
    "Run `smrt db:migrate` if the code still expects it.",
)
ALEMBIC_PENDING = Code(
    "alembic_pending",
    "error",
    "The project has Alembic revisions that the database has not been upgraded to.",
    "Run `alembic upgrade heads`.",
)
ALEMBIC_MULTIPLE_HEADS = Code(
    "alembic_multiple_heads",
    "warning",
    "The Alembic history has several heads, so `alembic upgrade head` refuses to run.",
    "Run `alembic merge heads`, or give each intended branch a label.",
)
ALEMBIC_UNKNOWN_REVISION = Code(
    "alembic_unknown_revision",
    "error",
    "The database is stamped with a revision that no file has, so Alembic refuses to run.",
    "Check out the code that migrated this database, or restore the revision's file.",
)
ALEMBIC_UNREADABLE = Code(
    "alembic_unreadable",
    "warning",
    "Alembic's configuration, revision files or version table cannot be read without running code.",
    "Fix the file that the message names; revision ids and links must be literals.",
)
ALEMBIC_FILES_NOT_FOUND = Code(
    "alembic_files_not_found",
    "info",
    "The database has Alembic stamps, but the project has no Alembic configuration.",
    "Pass --project with the folder that holds alembic.ini.",
)
