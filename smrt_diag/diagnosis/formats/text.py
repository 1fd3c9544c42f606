"""The doctor's report for a terminal: readable at 80 columns and without colour."""

from collections.abc import Iterator
from itertools import groupby

from smrt_diag.diagnosis.formats import phrases
from smrt_diag.diagnosis.results import Diagnosis, FindingRecord
from smrt_diag.text.escaping import printable_lines
from smrt_diag.text.terminal import Paint, plain, wrapped

_SEVERITY_STYLES = {"error": "red", "warning": "yellow", "info": "cyan"}
_VERDICT_STYLES = {"errors": "red", "warnings": "yellow", "incomplete": "yellow"}
_MARGIN = " " * len("WARNING  ")


def render_text(diagnosis: Diagnosis, width: int = 80, paint: Paint = plain) -> str:
    return "\n".join(_lines(diagnosis, width, paint)) + "\n"


def _lines(diagnosis: Diagnosis, width: int, paint: Paint) -> Iterator[str]:
    yield from wrapped("", phrases.title(diagnosis), width)
    for next_step, group in groupby(diagnosis["findings"], lambda found: found["nextStep"]):
        findings = list(group)
        yield ""
        for finding in findings:
            yield from _finding(finding, width, paint)
        yield from wrapped(f"{_MARGIN}Next: ", next_step, width)
        if statements := [sql for finding in findings for sql in finding.get("sql", ())]:
            # Not wrapped, so that they can be pasted.
            yield from (
                f"{_MARGIN}  {line}" for line in printable_lines(phrases.script(statements))
            )
    for heading, remarks in phrases.remarks(diagnosis).items():
        yield ""
        yield paint(heading, "bold")
        for remark in remarks:
            yield from wrapped("  - ", remark, width)
    yield ""
    for line in wrapped("", phrases.coverage(diagnosis), width):
        yield paint(line, "dim")
    style = _VERDICT_STYLES.get(diagnosis["verdict"], "green")
    verdict = f"{phrases.verdict(diagnosis)}."
    for line in wrapped("", f"{verdict} {phrases.left_out(diagnosis)}".rstrip(), width):
        yield line.replace(verdict, paint(verdict, style))


def _finding(finding: FindingRecord, width: int, paint: Paint) -> Iterator[str]:
    label = phrases.label(finding["severity"]).upper().ljust(len(_MARGIN))
    code = f"[{finding['code']}]"
    headline = wrapped("", f"{finding['message']} {code}", width - len(_MARGIN))
    for number, line in enumerate(headline):
        words = line.removesuffix(code)
        margin = _MARGIN if number else paint(label, _SEVERITY_STYLES[finding["severity"]])
        yield margin + paint(words, "bold") + paint(line[len(words) :], "dim")
    for detail in finding["details"]:
        yield from wrapped(f"{_MARGIN}- ", detail, width)
