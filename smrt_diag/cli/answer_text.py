"""Any tool's data as text: values as lines, and lists of records as tables."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from smrt_diag.text.escaping import printable, printable_lines
from smrt_diag.text.terminal import Paint, wrapped

# When a table is too wide, these columns get the room first.
_TELLING = (
    *("seq", "name", "className", "severity", "code", "status", "problem", "type", "table"),
    *("queue", "objectType", "agentType", "method", "signalType", "subscriber", "workerId"),
    *("operation", "attempts", "runAt", "nextRun", "appliedAt", "heartbeatAt", "timestamp"),
)
# Sentences go under their row instead.
_PROSE = {"lastError", "errorMessage", "message", "description", "reason", "meaning", "nextStep"}
_TITLE_KEYS = {"provenance", "connectionSource", "connectionOrigin", "databaseType", "displayUrl"}
_USUAL = {"connected": True, "available": True, "truncated": False, "schemaBehind": []}
_LONGEST_CELL = 40


def render_answer(data: object, width: int, paint: Paint) -> str:
    renderer = _Renderer(width, paint)
    lines = renderer.answer(data) if isinstance(data, dict) else renderer.value(data, "")
    return "\n".join(lines).strip("\n") + "\n"


class _Renderer:
    def __init__(self, width: int, paint: Paint) -> None:
        self.width, self.paint = width, paint

    def answer(self, data: dict[str, Any]) -> Iterator[str]:
        """Fold where the answer comes from into a title, and its paging into a last line."""
        body = {key: value for key, value in data.items() if not _goes_without_saying(key, value)}
        if body.keys() >= _TITLE_KEYS:
            title = "{displayUrl} ({databaseType}), named by {connectionOrigin}".format_map(body)
            yield from self._wrapped("", title)
            body = {key: value for key, value in body.items() if key not in _TITLE_KEYS}
        yield from self.value(dict(sorted(body.items(), key=lambda e: _is_nested(e[1]))), "")
        if cursor := data.get("nextCursor"):
            yield from ("", f"There is more: --cursor {printable(shlex.quote(str(cursor)))}")

    def value(self, value: object, indent: str) -> Iterator[str]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._entry(printable(str(key)), item, indent)
        elif isinstance(value, list) and all(isinstance(row, dict) for row in value):
            yield from self._records(value, indent)
        elif isinstance(value, list):
            for item in value:
                yield from self._wrapped(f"{indent}- ", _cell(item))
        else:
            yield from (indent + line for line in printable_lines(str(value)))

    def _entry(self, key: str, value: object, indent: str) -> Iterator[str]:
        if _fits_a_line(value, self.width - len(indent) - len(key)):
            yield from self._wrapped(f"{indent}{key}: ", _cell(value), f"{indent}  ")
            return
        if not indent:
            yield ""
        yield indent + self.paint(key, "bold")
        yield from self.value(value, f"{indent}  ")

    def _records(self, rows: list[dict[str, Any]], indent: str) -> Iterator[str]:
        keys = list(dict.fromkeys(k for row in rows for k, v in row.items() if not _is_empty(v)))
        if any(_is_nested(row.get(key)) for row in rows for key in keys):
            for row in rows:
                yield from self.value({k: v for k, v in row.items() if not _is_empty(v)}, indent)
                yield ""
            return
        cells = {k: [k, *(_cell(row.get(k)) for row in rows)] for k in keys if k not in _PROSE}
        widths = self._fitting(cells, self.width - len(indent))
        for number, row in enumerate([{}, *rows]):
            line = "  ".join(_cut(cells[key][number], size) for key, size in widths.items())
            yield indent + (line.rstrip() if number else self.paint(line.rstrip(), "dim"))
            for key in keys:
                if key in _PROSE and row.get(key):
                    yield from self._wrapped(f"{indent}    ", _cell(row[key]))
        if hidden := [printable(key) for key in cells if key not in widths]:
            yield from self._wrapped(indent, f"(--json also has {', '.join(hidden)})")

    def _fitting(self, cells: dict[str, list[str]], room: int) -> dict[str, int]:
        widths = {}
        for key in sorted(
            cells, key=lambda k: _TELLING.index(k) if k in _TELLING else len(_TELLING)
        ):
            size = min(max(map(len, cells[key])), _LONGEST_CELL)
            if size <= room:
                widths[key] = size
                room -= size + 2
        return {key: widths[key] for key in cells if key in widths}

    def _wrapped(self, prefix: str, text: str, indent: str | None = None) -> list[str]:
        return wrapped(prefix, text, self.width, indent)


def _goes_without_saying(key: str, value: object) -> bool:
    return key in ("truncatedLists", "nextCursor") or (key in _USUAL and value == _USUAL[key])


def _is_empty(value: object) -> bool:
    return value in (None, "", [], {})


def _is_nested(value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict | list) for item in value)
    return isinstance(value, dict) or (isinstance(value, str) and value.count("\n") > 3)


def _fits_a_line(value: object, room: int) -> bool:
    if isinstance(value, dict):
        return not value
    if isinstance(value, list):
        return not _is_nested(value) and len(_cell(value)) < room
    return "\n" not in str(value)


def _cell(value: object) -> str:
    if _is_empty(value):
        return "-"
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return printable(value if isinstance(value, str) else json.dumps(value))


def _cut(text: str, size: int) -> str:
    text = printable(text)
    return text.ljust(size) if len(text) <= size else text[: size - 1] + "…"
