"""The doctor's report for a terminal: readable at 80 columns and without colour."""

from collections.abc import Iterator
from textwrap import wrap

from smrt_diag.cli.doctor_formats import phrases
from smrt_diag.escaping import printable
from smrt_diag.health.doctor.results import Diagnosis, Finding
from smrt_diag.terminal import Paint, plain

_SEVERITY_STYLES = {"error": "red", "warning": "yellow", "info": "cyan"}
_VERDICT_STYLES = {"errors": "red", "warnings": "yellow", "incomplete": "yellow"}
_MARGIN = " " * len("WARNING  ")


def render_text(diagnosis: Diagnosis, width: int = 80, paint: Paint = plain) -> str:
    return "\n".join(_lines(diagnosis, width, paint)) + "\n"


def _lines(diagnosis: Diagnosis, width: int, paint: Paint) -> Iterator[str]:
    yield from _wrapped(phrases.title(diagnosis), width)
    for finding in diagnosis["findings"]:
        yield ""
        yield from _finding(finding, width, paint)
    for heading, remarks in phrases.remarks(diagnosis).items():
        yield from ("", paint(heading, "bold"))
        for remark in remarks:
            yield from _wrapped(remark, width, "  - ")
    yield ""
    yield from (paint(line, "dim") for line in _wrapped(phrases.coverage(diagnosis), width))
    yield paint(
        f"{phrases.verdict(diagnosis)}.", _VERDICT_STYLES.get(diagnosis["verdict"], "green")
    )


def _finding(finding: Finding, width: int, paint: Paint) -> Iterator[str]:
    label = phrases.label(finding["severity"]).upper().ljust(len(_MARGIN))
    code = f"[{finding['code']}]"
    headline = _wrapped(f"{finding['message']} {code}", width - len(_MARGIN))
    for number, line in enumerate(headline):
        words = line.removesuffix(code)
        margin = _MARGIN if number else paint(label, _SEVERITY_STYLES[finding["severity"]])
        yield margin + paint(words, "bold") + paint(line[len(words) :], "dim")
    for detail in finding["details"]:
        yield from _wrapped(detail, width, f"{_MARGIN}- ")
    yield from _wrapped(finding["nextStep"], width, f"{_MARGIN}Next: ")


def _wrapped(text: str, width: int, prefix: str = "") -> list[str]:
    indent = " " * len(prefix)
    return wrap(
        printable(text),
        width,
        initial_indent=prefix,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
