"""Reading a database, and describing one page of it."""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

from smrt_diag.codes import Diagnostic, calls
from smrt_diag.codes.inspection import INSPECTION_INCOMPLETE
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import LIVE_DATABASE
from smrt_diag.dialect import Size
from smrt_diag.errors import DiagError
from smrt_diag.inspection.description import Describer, summary
from smrt_diag.inspection.results import LiveSchema, UncheckedInfo
from smrt_diag.inspection.selection import select
from smrt_diag.model import Name, Schema
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import choose_source
from smrt_diag.text.wording import count
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.paging import Pager


def inspect(
    context: Context,
    globs: Sequence[str],
    lists_partitions: bool,
    limit: int | None,
    cursor: str | None,
) -> Answer[LiveSchema]:
    """Describe what the globs name, or without any give an overview. Raises `DiagError`.

    Unless it `lists_partitions`, an overview only counts them, in their table's entry.
    """
    context.database  # noqa: B018 - "no database" is said before the project's files are read
    source = _project_strings(context) if globs else None
    with context.connect() as session:
        schema = session.read_schema()
        relations, objects = select(schema, globs)
        partitions = _partitions(schema)
        if not (globs or lists_partitions):
            relations = {name: r for name, r in relations.items() if name not in partitions}
        sizes = dict.fromkeys(relations, Size()) | session.table_sizes(schema, list(relations))
        order = sorted(relations, key=lambda name: (_smallness(sizes[name]), name))
        pager = Pager(limit, cursor, ("tables", "objects"), f"{crc32(ascii(order).encode()):08x}")
        page = pager.items("tables", order)
        if source:
            describer = Describer(session, schema, source)
            tables = [describer.relation(relations[name], sizes[name]) for name in page]
            listed = list((describer.types_used(relations.values()) | objects).values())
            others = list(map(describer.object, pager.items("objects", listed)))
        else:
            tables, others = [summary(schema, relations[name], sizes[name]) for name in page], []
        header = context.header(session)
    counted = Counter(partitions.values())
    for name, table in zip(page, tables, strict=True):
        if name in counted:
            table["partitions"] = counted[name]
    data: LiveSchema = {
        **header,
        "complete": not schema.unchecked,
        "counts": _counts(schema),
        "tables": tables,
        "objects": others,
        "nextCursor": pager.next_cursor,
    }
    unchecked = [UncheckedInfo(object=gap.object, reason=gap.reason) for gap in schema.unchecked]
    return Answer(data=data, coverage={"unchecked": unchecked}, diagnostics=_notes(data, schema))


def _project_strings(context: Context) -> DeclaredSource:
    """Return the database as a source, with the project's SQL files if it has any that load.

    The files only say which strings may be shown. No models are imported.
    """
    source = DeclaredSource(context.database.target.display_url, LIVE_DATABASE)
    try:
        choice = choose_source(context)
        if choice.kind.name == "sql":
            source.ddl = choice.load(context).ddl
    except DiagError:  # then fewer strings are shown
        pass
    return source


def _partitions(schema: Schema) -> dict[Name, Name]:
    """Return each partition's topmost table."""
    lineages = (schema.rule_holders(table) for table in schema.tables.values())
    return {tables[0].name: tables[-1].name for tables in lineages if len(tables) > 1}


def _smallness(size: Size) -> tuple[int, int]:
    """Return a sort key that puts the biggest table first, and what has no size last."""
    return 1 if size.bytes is None else -size.bytes, 1 if size.rows is None else -size.rows


def _counts(schema: Schema) -> dict[str, int]:
    kinds = Counter(str(key.kind) for key in schema.objects if key.kind != "index")
    return {"table": len(schema.tables), **kinds}


def _notes(data: LiveSchema, schema: Schema) -> list[Diagnostic]:
    notes = []
    if data.get("snapshot"):
        message = f"{data['displayUrl']} was read from a private copy"
        notes.append(calls.DATABASE_SNAPSHOT.diagnostic(message))
    if schema.unchecked:
        unread = count(len(schema.unchecked), "object")
        message = f"{unread} could not be read; see coverage.unchecked"
        notes.append(INSPECTION_INCOMPLETE.diagnostic(message))
    return notes
