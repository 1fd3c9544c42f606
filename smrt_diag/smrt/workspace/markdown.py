"""Markdown that stays readable as plain text, and in which a project's names stay inert."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from smrt_diag.redact import scrub
from smrt_diag.smrt.workspace.results import TableImpact
from smrt_diag.text.escaping import markdown_text, printable
from smrt_diag.text.wording import listed

_BACKTICKS = re.compile("`+")
_WORD = re.compile(r"[^ (),;]+")


def code(text: str) -> str:
    """Return a code span that the text cannot close."""
    longest_run = max((len(run) for run in _BACKTICKS.findall(text)), default=0)
    ticks = "`" * (longest_run + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def code_list(names: Sequence[str], most: int | None = 20) -> str:
    """Return at most `most` names as code spans on one line, or "none"."""
    return listed([code(name) for name in names], most) or "none"


def code_items(names: Iterable[str]) -> list[str]:
    """Return a list item for each name."""
    return [f"- {code(name)}" for name in names]


def prose(text: str) -> str:
    """Return one line, in which a word that Markdown would interpret is a code span."""
    one_line = " ".join(text.split())
    return _WORD.sub(lambda match: _inert_word(match[0]), one_line)


def _inert_word(word: str) -> str:
    # The arrow of "field -> Class" means nothing to Markdown, though ">" would be escaped.
    if word == "->" or markdown_text(word) == word:
        return word
    return code(word)


def problem_lines(problems: Sequence[Mapping[str, Any]]) -> list[str]:
    """Render issues or diagnostics as list items."""
    return [_problem_line(problem) for problem in problems]


def _problem_line(problem: Mapping[str, Any]) -> str:
    heading = f"{problem['severity']} {code(problem['code'])}"
    place = problem.get("file") or problem.get("filePath")  # an issue's key, or a diagnostic's
    if place:
        if "line" in problem:
            place += f":{problem['line']}"
        heading += f" in {code(place)}"
    return f"- {heading}: {prose(scrub(problem['message']))}"


def impact_lines(impacts: Sequence[TableImpact]) -> Iterator[str]:
    """Yield a list item for each table, with what changed in it as nested items."""
    for impact in impacts:
        baseline = impact["comparedWith"]
        status = f"{impact['status']}, against {baseline}" if baseline else "not compared"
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
        for label, names in facts.items():
            if names:
                yield f"  - {label}: {code_list(names)}"
