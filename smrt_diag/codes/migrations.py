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
    "The database has Alembic stamps, but the project has no Alembic configuration.",
    "Pass --project with the folder that holds alembic.ini.",
)
