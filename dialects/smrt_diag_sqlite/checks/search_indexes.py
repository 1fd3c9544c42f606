"""Full-text indexes that are out of step with the table whose content they index."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.sql_tokens import double_quoted, fold_ascii, unquote
from smrt_diag.text.wording import count
from smrt_diag_sqlite.catalog.virtual import Module
from smrt_diag_sqlite.checks.scan import Scan
from smrt_diag_sqlite.syntax.lexer import Cursor, Entry, quote_name

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


STALE_SEARCH_INDEX = Code(
    "sqlite_stale_search_index",
    "warning",
    "A full-text index is out of step with its content table, so searches miss rows or find "
    "old ones.",
    "Rebuild the index, and keep it in step with triggers on INSERT, UPDATE and DELETE.",
)

_SAMPLE = 500  # rows at each end of the table whose text is looked up in the index
_LONGEST_TEXT = 2000


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    modules = {entry.name: Module.of(entry) for entry in scan.entries if entry.is_virtual}
    external = [
        name
        for name, module in modules.items()
        if module.name in ("fts4", "fts5") and module.options.get("content")
    ]
    return scan.each("content", external, lambda scan, name: _examine(scan, name, modules[name]))


def _examine(scan: Scan, index: str, module: Module) -> Results:
    content = module.options["content"]
    evidence = {"index": index, "table": content}
    name = double_quoted(index)
    if gone := _missing_content(scan, module):
        message = f"the search index {index} reads {gone}, which does not exist"
        step = f"Create {index} anew over the table's present names, and rebuild it."
        yield Finding(STALE_SEARCH_INDEX, message, evidence, next_step=step)
        return
    is_whole = not any(_is_selective(entry, index) for entry in scan.entries)
    missing, left_over = _unmatched_rows(scan, index, module)
    faults = []
    if left_over:
        faults.append(f"still has {count(left_over, 'deleted row')}")
    if is_whole and missing:
        faults.append(f"lacks {count(missing, 'row')}")
    elif is_whole and (changed := _rows_not_found(scan, index, module)):
        faults.append(f"does not find the text of at least {count(changed, 'row')}")
    if not faults:
        return
    if is_whole:
        step = f"Rebuild it: `INSERT INTO {name} ({name}) VALUES ('rebuild');`"
    else:  # a rebuild would make the rows that are left out on purpose searchable
        step = "Empty it, and fill it again with the rows and text that its INSERT trigger would."
    yield Finding(
        STALE_SEARCH_INDEX,
        f"the search index {index} of {content} {' and '.join(faults)}",
        evidence,
        next_step=f"{step} Keep it in step with triggers on every write to {content}.",
    )


def _missing_content(scan: Scan, module: Module) -> str | None:
    """Return the table or column that the index reads, if one is gone."""
    content = module.options["content"]
    if fold_ascii(content) not in scan.relations:
        return content
    rows = scan.fetch("SELECT name FROM pragma_table_xinfo(?)", content)
    present = {"rowid", "oid", "_rowid_", *(fold_ascii(name) for (name,) in rows)}
    needed = [unquote(tokens[0]) for tokens in module.columns]
    needed.append(module.options.get("content_rowid", "rowid"))
    return next((f"{content}.{name}" for name in needed if fold_ascii(name) not in present), None)


def _is_selective(entry: Entry, index: str) -> bool:
    """Say whether this is a trigger that indexes only some new rows, or reworks their text."""
    if entry.kind != "trigger":
        return False
    words = Cursor(entry.body).words
    if "insert" not in words[:3] or fold_ascii(index) not in map(unquote, words):
        return False
    lists = 2 * words.count("into")  # of columns, and of values
    return not {"when", "where", "|", "||"}.isdisjoint(words) or words.count("(") > lists


def _content_key(module: Module) -> str:
    return f"c.{quote_name(module.options.get('content_rowid', 'rowid'))}"


def _unmatched_rows(scan: Scan, index: str, module: Module) -> tuple[int, int]:
    """Count the rows that only the content table has, and those that only the index has."""
    sizes = f"{index}_docsize"  # it has a row for each that is indexed
    if fold_ascii(sizes) not in scan.relations:
        return 0, 0
    content = f"{quote_name(module.options['content'])} AS c"
    key, indexed = _content_key(module), quote_name(sizes)
    [(missing, left_over)] = scan.fetch(f"""
        SELECT (SELECT count(*) FROM {content} WHERE {key} NOT IN (SELECT rowid FROM {indexed})),
               (SELECT count(*) FROM {indexed} WHERE rowid NOT IN (SELECT {key} FROM {content}))
    """)
    return missing, left_over


def _rows_not_found(scan: Scan, index: str, module: Module) -> int:
    """Search for the text of the oldest and newest rows, and count those that do not turn up."""
    searched = [unquote(tokens[0]) for tokens in module.columns if len(tokens) == 1]
    has_phrases = module.name == "fts5" and module.options.get("detail", "full").lower() == "full"
    if not has_phrases or not searched:
        return 0
    content = f"{quote_name(module.options['content'])} AS c"
    key, table = _content_key(module), quote_name(index)
    ends = " UNION ".join(
        f"SELECT * FROM (SELECT {key} FROM {content} ORDER BY 1 {order} LIMIT {_SAMPLE})"
        for order in ("ASC", "DESC")
    )
    misses = " OR ".join(
        _NOT_FOUND.format(text=f"c.{quote_name(name)}", index=table, key=key, most=_LONGEST_TEXT)
        for name in searched
    )
    return int(
        scan.fetch(f"SELECT count(*) FROM {content} WHERE {key} IN ({ends}) AND ({misses})")[0][0]
    )


CHECK = Check("search indexes", (STALE_SEARCH_INDEX,), Harm.BROKEN_CODE, run)

# Text with three letters in a row has a token, whatever the built-in tokenizer.
_NOT_FOUND = """
    CASE WHEN typeof({text}) = 'text' AND length({text}) <= {most} AND NOT instr({text}, char(0))
              AND {text} GLOB '*[A-Za-z][A-Za-z][A-Za-z]*'
    THEN NOT EXISTS (
        SELECT 1 FROM {index} AS f
        WHERE f.{index} MATCH '"' || replace({text}, '"', '""') || '"' AND f.rowid = {key}
    ) END
"""
