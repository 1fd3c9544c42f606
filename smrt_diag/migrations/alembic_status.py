"""Alembic's stamps in the database, against the revision files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from smrt_diag.codes import migrations
from smrt_diag.errors import FileError, SourceError
from smrt_diag.migrations import alembic_revisions as revisions
from smrt_diag.migrations.alembic_revisions import RevisionFile, RevisionGraph, VersionTable
from smrt_diag.model import Name
from smrt_diag.rows.listing import Pager
from smrt_diag.rows.reader import Reader
from smrt_diag.smrt.system_tables.results import AlembicStatus, PendingRevision

PENDING_LIST = "alembic.pending"
_STAMP = "version_num"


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
        survey.table, survey.stamps = _find_stamps(reader, table, survey.graph)
    return survey


@contextmanager
def _noting_faults(reader: Reader) -> Iterator[None]:
    try:
        yield
    except (SourceError, FileError) as error:
        reader.note(migrations.ALEMBIC_UNREADABLE.diagnostic(str(error)))


def _survey_stamps_alone(reader: Reader) -> AlembicSurvey | None:
    name = revisions.DEFAULT_TABLE
    if not (stored := reader.session.find_tables([name]).get(name)):
        return None
    message = f"{name} exists, but no alembic.ini or [tool.alembic]; pass their folder as --project"
    reader.note(migrations.ALEMBIC_FILES_NOT_FOUND.diagnostic(message))
    return AlembicSurvey(name, _read_stamps(reader, stored.name))


def _find_stamps(
    reader: Reader, table: VersionTable, graph: RevisionGraph | None
) -> tuple[str | None, list[str] | None]:
    """Return the version table's name and its stamps.

    env.py can name the table in ways that parsing misses. So nothing counts as applied only if
    the database has no version table that could be the one.
    """
    session = reader.session
    if table.name and not table.schema and (found := session.find_tables([table.name])):
        return table.name, _read_stamps(reader, found[table.name].name)
    names = [t.name for t in session.read_schema().tables.values() if list(t.columns) == [_STAMP]]
    if table.name and table.schema and (named := Name(table.schema, table.name)) in names:
        return ".".join(named), _read_stamps(reader, named)
    names = [name for name in names if table.may_be(name)]
    if not names:
        return table.name, []
    nearby = session.find_tables([name.name for name in names])
    stamped = [(name, _read_stamps(reader, stored.name)) for name, stored in nearby.items()]
    ours = [pair for pair in stamped if graph and graph.files.keys() & set(pair[1] or ())]
    if len(ours) == 1:
        return ours[0]
    raise SourceError(
        f"cannot tell whether env.py keeps its stamps in {'.'.join(filter(None, names[0]))}; "
        "give `version_table` as a literal there, or the schema in the URL as ?schema=NAME"
    )


def _read_stamps(reader: Reader, table: Name) -> list[str] | None:
    schema, name = (sa.quoted_name(part, quote=True) for part in table)
    source = sa.table(name, sa.column(_STAMP), schema=schema or None)
    rows = reader.secondary(table.name, lambda: reader.fetch(sa.select(*source.c)))
    return None if rows is None else sorted(str(stamp) for (stamp,) in rows)
