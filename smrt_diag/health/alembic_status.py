"""Alembic's stamps in the database, against the revision files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from smrt_diag.codes import migrations
from smrt_diag.errors import FileError, SourceError
from smrt_diag.health.listing import Pager
from smrt_diag.health.reader import Reader
from smrt_diag.health.results import AlembicStatus, PendingRevision
from smrt_diag.schema import revisions
from smrt_diag.schema.revisions import RevisionFile, RevisionGraph

PENDING_LIST = "alembic.pending"


@dataclass
class AlembicSurvey:
    """None stands for a part that could not be read."""

    table: str | None = None
    stamps: list[str] | None = None
    graph: RevisionGraph | None = None

    @cached_property
    def unknown(self) -> list[str] | None:
        if self.stamps is None or self.graph is None:
            return None
        return [stamp for stamp in self.stamps if stamp not in self.graph.files]

    @cached_property
    def pending(self) -> list[RevisionFile] | None:
        # Nothing tells which revisions an unknown stamp includes.
        if self.stamps is None or self.graph is None or self.unknown:
            return None
        return self.graph.pending(self.stamps)

    def status(self, pager: Pager) -> AlembicStatus:
        heads, pending = list(self.graph.heads) if self.graph else None, self.pending
        page = pager.items(PENDING_LIST, pending or [])
        return {
            "versionTable": self.table,
            "current": self.stamps,
            "heads": heads,
            "multipleHeads": None if heads is None else len(heads) > 1,
            "unknownRevisions": self.unknown,
            "pendingCount": None if pending is None else len(pending),
            "pending": None if pending is None else [describe_revision(file) for file in page],
            "upToDate": False if self.unknown else None if pending is None else not pending,
        }


def describe_revision(file: RevisionFile) -> PendingRevision:
    return {"revision": file.revision, "message": file.message, "filePath": file.label}


def survey_alembic(reader: Reader, root: Path) -> AlembicSurvey | None:
    """Return None if neither the project nor the database uses Alembic."""
    survey = AlembicSurvey()
    try:
        config = revisions.find_config(root)
        schema, name = revisions.version_table(config) if config else (None, revisions.STAMPS)
        stored = None if schema else reader.session.find_tables([name]).get(name)
        if not config and not stored:
            return None
        survey.table = f"{schema}.{name}" if schema else name
        if stored:
            schema, name = stored.name
        exists = stored or schema  # a table in a schema of its own can only be tried
        survey.stamps = _read_stamps(reader, schema, name) if exists else []
        if config:
            survey.graph = revisions.read_graph(config)
        else:
            message = (
                f"{name} exists, but no alembic.ini or [tool.alembic] says where the files are"
            )
            reader.note(migrations.ALEMBIC_FILES_NOT_FOUND.diagnostic(message))
    except (SourceError, FileError) as error:
        reader.note(migrations.ALEMBIC_UNREADABLE.diagnostic(str(error)))
    return survey


def _read_stamps(reader: Reader, schema: str | None, name: str) -> list[str] | None:
    table = sa.table(
        sa.quoted_name(name, quote=True),
        sa.column("version_num"),
        schema=sa.quoted_name(schema, quote=True) if schema else None,
    )
    rows = reader.secondary(name, lambda: reader.fetch(sa.select(table.c.version_num)))
    return None if rows is None else sorted(str(stamp) for (stamp,) in rows)
