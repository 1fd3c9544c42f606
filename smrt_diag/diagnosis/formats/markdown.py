"""The doctor's report for a pull request or a CI summary."""

import re
from collections.abc import Iterator

from smrt_diag.diagnosis.formats import phrases
from smrt_diag.diagnosis.results import Diagnosis, FindingRecord
from smrt_diag.text.escaping import markdown_block, markdown_text, printable

_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")
_BLOCK_MARK = re.compile(r"^(\d*)([-+.)])")  # would start a list or a rule


def render_markdown(diagnosis: Diagnosis) -> str:
    return "\n\n".join(filter(None, _blocks(diagnosis))) + "\n"


def _blocks(diagnosis: Diagnosis) -> Iterator[str]:
    yield f"## smrt-diag doctor: {phrases.verdict(diagnosis)}"
    yield markdown_text(phrases.title(diagnosis))
    for finding in diagnosis["findings"]:
        yield from _finding(finding)
    for heading, remarks in phrases.remarks(diagnosis).items():
        yield f"### {heading}"
        yield _bullets(remarks)
    yield markdown_text(phrases.coverage(diagnosis))
    yield markdown_text(phrases.left_out(diagnosis))


def _finding(finding: FindingRecord) -> Iterator[str]:
    label = phrases.label(finding["severity"]).capitalize()
    yield f"### {label}: {markdown_text(finding['message'])}"
    yield _bullets(finding["details"])
    yield f"**Next:** {_with_code_spans(finding['nextStep'])}"
    if statements := finding.get("sql"):
        yield markdown_block(phrases.script(statements), "sql")
    yield f"<sub>`{finding['code']}`, from {finding['provenance']}</sub>"


def _with_code_spans(text: str) -> str:
    """Escape a next step, which holds the user's names, but keep its `commands` as code."""
    parts = _CODE_SPAN.split(printable(text))
    return "".join(part if index % 2 else markdown_text(part) for index, part in enumerate(parts))


def _bullets(lines: list[str]) -> str:
    texts = (_BLOCK_MARK.sub(r"\1\\\2", markdown_text(line).lstrip()) for line in lines)
    return "\n".join(f"- {text}" for text in texts)
