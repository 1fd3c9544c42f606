"""Markdown that stays readable as plain text, and in which a project's names stay inert."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from smrt_diag.redact import scrub
from smrt_diag.smrt.workspace.results import TableImpact
from smrt_diag.text.escaping import markdown_text, printable
from smrt_diag.text.wording import listed

_BACKTICKS = re.compile("`+")
_WORD = re.compile(r"[^ (),;]+")


def code(text: str) -> str:
    """Return a code span that the text cannot close."""
    ticks = "`" * (max(map(len, _BACKTICKS.findall(text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def code_list(names: Sequence[str], most: int | None = 20) -> str:
    return listed(list(map(code, names)), most) or "none"


def prose(text: str) -> str:
    """Return one line, in which a word that Markdown would interpret is a code span."""
    return _WORD.sub(lambda word: _inert(word[0]), " ".join(text.split()))


def _inert(word: str) -> str:
    return word if word == "->" or markdown_text(word) == word else code(word)


def problem_lines(problems: Sequence[Mapping[str, Any]]) -> list[str]:
    """Render issues or diagnostics as list items."""
    return [
        f"- {found['severity']} {code(found['code'])}{_place(found)}: "
        + prose(scrub(found["message"]))
        for found in problems
    ]


def _place(problem: Mapping[str, Any]) -> str:
    file = problem.get("file") or problem.get("filePath")
    line = f":{problem['line']}" if "line" in problem else ""
    return f" in {code(file + line)}" if file else ""


def impact_lines(impacts: Sequence[TableImpact]) -> Iterator[str]:
    for impact in impacts:
        against = impact["comparedWith"]
        status = f"{impact['status']}, against {against}" if against else "not compared"
        yield f"- {code(impact['table'])} ({status}), from {code_list(impact['files'])}"
        differs = impact["status"] not in ("unchanged", "unknown")
        facts = {
            "columns": [] if differs else impact["columns"],
            "added columns": impact["addedColumns"],
            "no longer declared": impact["removedColumns"],
            "changed columns": [
                f"{change['name']}: {change['before']} -> {change['after']}"
                for change in impact["changedColumns"]
            ],
            "changed indexes": impact["changedIndexes"],
            "shared with": impact["sharedWith"],
            "referenced by": impact["referencedBy"],
        }
        yield from (f"  - {label}: {code_list(names)}" for label, names in facts.items() if names)
