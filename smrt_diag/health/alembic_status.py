"""Alembic's stamps in the database, against the revision files."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from smrt_diag.schema.revisions import RevisionFile, RevisionGraph, VersionTable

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
    with _noting_faults(reader):
        config = revisions.find_config(root)
        if config is None:
            return _survey_stamps_alone(reader)
        with _noting_faults(reader):
            survey.graph = revisions.read_graph(config)
        table = revisions.version_table(config)
        survey.table = f"{table.schema}.{table.name}" if table.schema else table.name
        survey.stamps = _read_stamps(reader, table)
    return survey


@contextmanager
def _noting_faults(reader: Reader) -> Iterator[None]:
    try:
        yield
    except (SourceError, FileError) as error:
        reader.note(migrations.ALEMBIC_UNREADABLE.diagnostic(str(error)))


def _survey_stamps_alone(reader: Reader) -> AlembicSurvey | None:
    table = VersionTable()
    if not reader.session.find_tables([table.name]):
        return None
    message = f"{table.name} exists, but no alembic.ini or [tool.alembic] says where the files are"
    reader.note(migrations.ALEMBIC_FILES_NOT_FOUND.diagnostic(message))
    return AlembicSurvey(table.name, _read_stamps(reader, table))


def _read_stamps(reader: Reader, table: VersionTable) -> list[str] | None:
    schema, name = table.schema, table.name
    if schema is None:
        stored = reader.session.find_tables([name]).get(name)
        if stored is None and table.schema_doubt:
            raise SourceError(f"{table.schema_doubt}; put the schema in the URL as ?schema=NAME")
        if stored is None:
            return []
        schema, name = stored.name
    quoted_schema, quoted_name = (sa.quoted_name(part, quote=True) for part in (schema, name))
    source = sa.table(quoted_name, sa.column("version_num"), schema=quoted_schema)
    rows = reader.secondary(name, lambda: reader.fetch(sa.select(source.c.version_num)))
    return None if rows is None else sorted(str(stamp) for (stamp,) in rows)
