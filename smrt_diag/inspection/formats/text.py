"""The answer for a terminal: a line a table, or each table in full."""

from collections.abc import Iterator, Sequence

from smrt_diag.inspection.results import (
    ColumnInfo,
    ForeignKeyInfo,
    LiveSchema,
    ObjectInfo,
    TableInfo,
)
from smrt_diag.text.escaping import printable
from smrt_diag.text.terminal import Paint, cells
from smrt_diag.text.wording import count

_UNITS = ("B", "kB", "MB", "GB", "TB")
_WIDEST_COLUMN = 40  # a longer entry does not push the others aside


def render_text(schema: LiveSchema, paint: Paint, *, is_overview: bool) -> str:
    if is_overview:
        blocks = [list(_overview(schema, paint))]
    else:
        blocks = [list(_table(table, paint)) for table in schema["tables"]]
        blocks.append([printable(f"{o['kind']} {_object(o)}") for o in schema["objects"]])
    return "".join("\n".join(block) + "\n\n" for block in blocks if block).removesuffix("\n")


def _overview(schema: LiveSchema, paint: Paint) -> Iterator[str]:
    counts = ", ".join(count(number, kind) for kind, number in schema["counts"].items())
    yield paint(printable(f"{schema['displayUrl']}: {counts}"), "bold")
    if not schema["tables"]:
        return
    rows = [("rows", "size", "name")]
    for table in schema["tables"]:
        name = table["name"] if table["kind"] == "table" else f"{table['name']} ({table['kind']})"
        if "partitions" in table:
            name += f" ({count(table['partitions'], 'partition')})"
        estimate = "-" if table["rows"] is None else f"{table['rows']:,}"
        rows.append((estimate, "-" if table["bytes"] is None else _size(table["bytes"]), name))
    width = max(len(estimate) for estimate, _, _ in rows)
    yield ""
    for estimate, size, name in rows:
        yield f"  {estimate:>{width}}  {size:>7}  {printable(name)}"


def _table(table: TableInfo, paint: Paint) -> Iterator[str]:
    facts = [table["kind"]]
    if table["rows"] is not None:
        facts.append(f"about {count(table['rows'], 'row')}")
    if table["bytes"] is not None:
        facts.append(_size(table["bytes"]))
    yield f"{paint(printable(table['name']), 'bold')} ({', '.join(facts)})"
    if "comment" in table:
        yield f"  -- {printable(table['comment'])}"
    yield from _aligned("  ", [(c["name"], c["type"], _column(c)) for c in table["columns"]])
    for title, rows in _sections(table).items():
        if rows:
            yield f"  {paint(title, 'cyan')}"
            yield from _aligned("    ", rows)


def _sections(table: TableInfo) -> dict[str, Sequence[Sequence[str]]]:
    return {
        "Indexes": [
            (index["definition"], index["name"], "INVALID" if "invalid" in index else "")
            for index in table["indexes"]
        ],
        "Checks": [
            (check["expression"], check["name"], "NOT VALID" if "invalid" in check else "")
            for check in table["checks"]
        ],
        "Refers to": [(_reference(key),) for key in table["foreignKeys"]],
        "Referred to by": [(f"{key['table']} {_reference(key)}",) for key in table["referencedBy"]],
        "Used by views": [(name,) for name in table.get("usedByViews", ())],
        "Children": [(name,) for name in table.get("children", ())],
        "Triggers": [(_object(part),) for part in table["triggers"]],
        "Policies": [(_object(part),) for part in table["policies"]],
        "Other parts": [(part["kind"], _object(part)) for part in table.get("otherParts", ())],
        "Properties": [(label, _one_line(v)) for label, v in table.get("properties", {}).items()],
    }


def _column(column: ColumnInfo) -> str:
    return _words(
        "" if column["nullable"] else "NOT NULL",
        column.get("numbering", ""),
        f"DEFAULT {column['default']}" if "default" in column else "",
        f"GENERATED AS ({column['generated']})" if "generated" in column else "",
        f"COLLATE {column['collation']}" if "collation" in column else "",
        f"-- {column['comment']}" if "comment" in column else "",
    )


def _reference(key: ForeignKeyInfo) -> str:
    return _words(
        f"({', '.join(key['columns'])}) -> {key['target']} ({', '.join(key['targetColumns'])})",
        f"ON DELETE {key['onDelete']}" if "onDelete" in key else "",
        f"ON UPDATE {key['onUpdate']}" if "onUpdate" in key else "",
        key.get("deferral", ""),
        "NOT VALID" if "invalid" in key else "",
        "DISABLED" if "disabled" in key else "",
    )


def _object(found: ObjectInfo) -> str:
    properties = [f"{label}: {_one_line(text)}" for label, text in found["properties"].items()]
    return f"{found['name']}  {'; '.join(properties)}".rstrip()


def _one_line(sql: str) -> str:
    return " ".join(line.strip() for line in sql.split("\n"))


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _size(size: float) -> str:
    for unit in _UNITS:
        if size < 1000 or unit == _UNITS[-1]:
            break
        size /= 1024
    return f"{size:.1f} {unit}" if size < 10 and unit != "B" else f"{size:.0f} {unit}"


def _aligned(indent: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield rows as printable lines, with their entries under one another."""
    shown = [list(map(printable, row)) for row in rows]
    widths = [
        max((cells(text) for text in column if cells(text) <= _WIDEST_COLUMN), default=0)
        for column in zip(*shown, strict=True)
    ]
    for row in shown:
        padded = (
            text + " " * (width - cells(text)) for text, width in zip(row, widths, strict=True)
        )
        yield (indent + "  ".join(padded)).rstrip()
