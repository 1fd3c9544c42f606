"""The chosen tables and their neighbours as a Mermaid entity-relationship diagram."""

import re
from collections.abc import Iterator

from smrt_diag.inspection.results import ColumnInfo, ForeignKeyInfo, LiveSchema, TableInfo
from smrt_diag.text.escaping import printable

# Mermaid reads Markdown and HTML in its texts. Only an underscore within a word is no emphasis.
_ACTIVE = re.compile(r"[^\w .]|(?<![^\W_])_|_(?![^\W_])|(?<=direction) |(?<=\d)\.")
_NOT_IN_WORD = re.compile(r"[^A-Za-z0-9]+")
_PLAIN_TYPE = re.compile(r"[A-Za-z][A-Za-z0-9_]*(?:\(\d+\))?(?:\[\])*")
_KEY_MARKS = ("PK", "FK", "UK")
_MAX_CHARS = 50_000  # Mermaid's `maxTextSize`, past which it draws an error instead


def render_mermaid(schema: LiveSchema) -> str:
    """Draw the answer's tables with their columns, and their neighbours as bare boxes.

    If that is too long for Mermaid, all boxes are bare.
    """
    diagram = _diagram(schema, has_columns=True)
    if len(diagram) <= _MAX_CHARS:
        return diagram
    remark = "%% Columns are left out, to fit Mermaid's size limit. Name fewer tables to see them."
    return f"{_diagram(schema, has_columns=False)}    {remark}\n"


def _diagram(schema: LiveSchema, *, has_columns: bool) -> str:
    tables = {table["name"]: table for table in schema["tables"]}
    keys = [key for table in tables.values() for key in table["foreignKeys"]]
    for table in tables.values():
        keys += (key for key in table["referencedBy"] if key["table"] not in tables)
    names = dict.fromkeys([*tables, *(key[end] for key in keys for end in ("table", "target"))])
    # A name may be one of Mermaid's own words, so each box has a number and shows its name.
    boxes = {name: f"t{number}" for number, name in enumerate(names, 1)}
    lines: list[str] = []
    for name, box in boxes.items():
        lines += _box(f'{box}["{_text(name)}"]', tables.get(name) if has_columns else None)
    for key in keys:
        line = _line(key, tables.get(key["table"]))
        label = _text(", ".join(key["columns"]))
        lines.append(f'{boxes[key["target"]]} {line} {boxes[key["table"]]} : "{label}"')
    return "erDiagram\n" + "".join(f"    {line}\n" for line in lines)


def _box(head: str, table: TableInfo | None) -> Iterator[str]:
    if not (table and table["columns"]):
        yield head
        return
    yield f"{head} {{"
    for column in table["columns"]:
        yield f"    {_attribute(column, table)}"
    yield "}"


def _attribute(column: ColumnInfo, table: TableInfo) -> str:
    """Spell a column. Its type and name must be words, so a comment has one that is none."""
    name, type_text = column["name"], column["type"]
    is_plain_type = _PLAIN_TYPE.fullmatch(type_text) and "__" not in type_text
    type_word = type_text if is_plain_type and not _is_mark(type_text) else _word(type_text, "any")
    name_word = _word(name, "column")
    applies = (
        name in table["primaryKey"],
        any(name in key["columns"] for key in table["foreignKeys"]),
        [name] != table["primaryKey"] and _is_unique([name], table),
    )
    marks = ", ".join(mark for mark, is_on in zip(_KEY_MARKS, applies, strict=True) if is_on)
    exact = [name] if name != name_word else []
    if type_text and type_text.replace(" ", "_") != type_word:
        exact.append(type_text)
    comment = f'"{_text(": ".join(exact))}"' if exact else ""
    return " ".join(filter(None, (type_word, name_word, marks, comment)))


def _line(key: ForeignKeyInfo, table: TableInfo | None) -> str:
    """Spell how many rows are at each end. Of a neighbour's key, the loosest is assumed."""
    if table is None:
        return "|o--o{"
    is_optional = any(c["nullable"] for c in table["columns"] if c["name"] in key["columns"])
    return f"{'|o' if is_optional else '||'}--{'o|' if _is_unique(key['columns'], table) else 'o{'}"


def _is_unique(columns: list[str], table: TableInfo) -> bool:
    if table["primaryKey"] and set(table["primaryKey"]) <= set(columns):
        return True
    return any(
        index["unique"] and "where" not in index and set(index["columns"]) <= set(columns)
        for index in table["indexes"]
    )


def _word(text: str, stand_in: str) -> str:
    word = _NOT_IN_WORD.sub("_", text).strip("_")
    is_usable = word[:1].isalpha() and not _is_mark(word)
    return word if is_usable else f"{stand_in}_{word}".rstrip("_")


def _is_mark(word: str) -> bool:
    return re.split(r"\W", word)[0].upper() in _KEY_MARKS


def _text(text: str) -> str:
    """Return text for between quotes, with Mermaid's entity code for each active character."""
    return _ACTIVE.sub(lambda found: f"#{ord(found[0])};", printable(text)) or "#32;"
