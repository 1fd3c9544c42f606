"""s-m-r-t's record of migrations, beside Alembic's."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from smrt_diag.migrations.alembic_status import PENDING_LIST, survey_alembic
from smrt_diag.rows.census import Census, take_census
from smrt_diag.rows.listing import Listing, Pager
from smrt_diag.rows.reader import Reader, unless
from smrt_diag.smrt.system_tables.results import MigrationSummary
from smrt_diag.smrt.system_tables.tables import MIGRATIONS

_ROW_LISTS = ("latest", "failed", "unfinished")
LISTS = (*_ROW_LISTS, PENDING_LIST)


def survey_migrations(reader: Reader) -> Census:
    migrations = take_census(reader.table(MIGRATIONS), "applied_at")
    for status in ("failed", "running", "pending", "rolled_back"):
        migrations.look_for(status.replace("_", "-"), status)
    return migrations


def migration_status(
    reader: Reader, root: Path, pager: Pager, status: str | None
) -> dict[str, Any]:
    alembic = survey_alembic(reader, root)
    summary: MigrationSummary | None = None
    listings: dict[str, Listing] = {}
    if alembic is None or reader.has(MIGRATIONS):
        migrations = survey_migrations(reader)
        summary = {
            **migrations.summary(),
            "completed": migrations.with_status("completed"),
            "running": migrations.with_status("running"),
            "failed": migrations.with_status("failed"),
            "rolledBack": migrations.with_status("rolled_back"),
        }
        if migrations.listing and migrations.by_status:
            listings = _split(migrations.listing)
    return {
        "summary": summary,
        **{name: pager.rows(name, listings.get(name), status) for name in _ROW_LISTS},
        "alembic": alembic and alembic.status(pager),
        **pager.footer(),
    }


def _split(listing: Listing) -> dict[str, Listing]:
    completed, failed = map(listing.table.has_status, ("completed", "failed"))
    scopes = (completed, failed, unless(completed | failed))
    return {
        name: replace(listing, scope=scope) for name, scope in zip(_ROW_LISTS, scopes, strict=True)
    }
