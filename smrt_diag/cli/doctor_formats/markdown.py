"""The doctor's report for a pull request or a CI summary."""

from collections.abc import Iterator

from smrt_diag.cli.doctor_formats import phrases
from smrt_diag.escaping import markdown_text
from smrt_diag.health.doctor.results import Diagnosis, Finding


def render_markdown(diagnosis: Diagnosis) -> str:
    return "\n\n".join(filter(None, _blocks(diagnosis))) + "\n"


def _blocks(diagnosis: Diagnosis) -> Iterator[str]:
    yield f"## smrt-diag doctor: {phrases.verdict(diagnosis)}"
    yield markdown_text(phrases.title(diagnosis))
    for finding in diagnosis["findings"]:
        yield from _finding(finding)
    if diagnosis["unchecked"]:
        yield "### Not checked"
        yield _bullets([phrases.gap(gap) for gap in diagnosis["unchecked"]])
    yield markdown_text(phrases.coverage(diagnosis))


def _finding(finding: Finding) -> Iterator[str]:
    label = phrases.label(finding["severity"]).capitalize()
    yield f"### {label}: {markdown_text(finding['message'])}"
    yield _bullets(finding["details"])
    # Next steps are our own words, and their commands are marked as code.
    yield f"**Next:** {finding['nextStep']}"
    yield f"<sub>`{finding['code']}`, from {finding['provenance']}</sub>"


def _bullets(lines: list[str]) -> str:
    # The empty comment keeps a line such as "1. x" or "--" from being read as a block.
    return "\n".join(
        f"- {'' if line[:1].isalpha() else '<!-- -->'}{markdown_text(line)}" for line in lines
    )
