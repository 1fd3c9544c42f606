"""The doctor's report as one page that needs no script and no other file."""

import math
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from smrt_diag.diagnosis.formats import phrases
from smrt_diag.diagnosis.results import Activity, Diagnosis
from smrt_diag.rows.values import SECOND, duration
from smrt_diag.text.escaping import printable

_AXIS_LABELS = 6
# A check's style, mark and words, by the severity of what it found, or else by its status.
_OUTCOMES = {
    "error": ("error", "✗", "error"),
    "warning": ("warning", "!", "warning"),
    "found": ("warning", "!", "see its cause"),
    "not-examined": ("not-examined", "?", "not fully examined"),
    "info": ("info", "i", "note"),
    "passed": ("passed", "✓", ""),
}


class _Chart(NamedTuple):
    top: int  # the count at the top of the axis
    label_every: int  # in buckets
    totals: dict[str, int]


class _CheckLine(NamedTuple):
    name: str
    style: str
    mark: str
    outcome: str


def render_html(diagnosis: Diagnosis) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,  # not Markup
    )
    environment.filters["seconds"] = lambda seconds: duration(seconds * SECOND)
    template = (files(__package__) / "report.html").read_text(encoding="utf-8")
    activity = diagnosis["jobActivity"]
    return environment.from_string(template).render(
        diagnosis=diagnosis,
        phrases=phrases,
        check_lines=_check_lines(diagnosis),
        chart=activity and _chart(activity),
    )


def _check_lines(diagnosis: Diagnosis) -> list[_CheckLine]:
    """Return a line for each check that applies, the worst first."""
    lines = [
        _CheckLine(check["name"], *_OUTCOMES[check.get("severity", check["status"])])
        for check in diagnosis["checks"]
        if check["status"] != "not-applicable"
    ]
    return sorted(lines, key=lambda line: list(_OUTCOMES.values()).index(line[1:]))


def _chart(activity: Activity) -> _Chart:
    buckets = activity["buckets"]
    tallest = max(b["completed"] + b["failed"] + b["other"] for b in buckets)
    step = 2 * 10 ** max(0, len(str(tallest)) - 2)  # even, so that the middle line is whole
    totals = {
        "completed": sum(bucket["completed"] for bucket in buckets),
        "failed": sum(bucket["failed"] for bucket in buckets),
        "other": sum(bucket["other"] for bucket in buckets),
    }
    top = math.ceil(tallest / step) * step
    return _Chart(top, math.ceil(len(buckets) / _AXIS_LABELS), totals)
