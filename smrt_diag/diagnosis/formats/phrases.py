"""Sentences that every format of the doctor's report shares."""

from smrt_diag.diagnosis.results import Diagnosis, Gap
from smrt_diag.dialect import load_dialect
from smrt_diag.text.wording import count

GRANT = "To run the other checks"

_NOUNS = {"error": "error", "warning": "warning", "info": "note"}


def title(diagnosis: Diagnosis) -> str:
    copy = " (read from a private copy)" if diagnosis.get("snapshot") else ""
    return f"{load_dialect(diagnosis['databaseType']).title} {diagnosis['displayUrl']}{copy}"


def verdict(diagnosis: Diagnosis) -> str:
    found = ", ".join(count(n, _NOUNS[level]) for level, n in diagnosis["counts"].items() if n)
    if diagnosis["verdict"] in ("errors", "warnings"):
        return found
    scope = " in what could be checked" if diagnosis["verdict"] == "incomplete" else ""
    return f"Nothing wrong{scope}" + (f"; {found}" if found else "")


def left_out(diagnosis: Diagnosis) -> str:
    """Return what the verdict does not cover although a reader might think so, or ""."""
    sentences = [check["remark"] for check in diagnosis["checks"] if "remark" in check]
    if skipped := diagnosis["skipped"]:
        sentences.append(f"Skipped: {count(sum(skipped.values()), 'finding')}.")
    return " ".join(sentences)


def script(statements: list[str]) -> str:
    return "\n".join(f"{statement};" for statement in statements)


def label(severity: str) -> str:
    return _NOUNS[severity]


def remarks(diagnosis: Diagnosis) -> dict[str, list[str]]:
    """The lists that follow the findings, by heading."""
    drift = diagnosis["drift"]
    lists = {
        "Not checked": [_gap(entry) for entry in diagnosis["unchecked"]],
        "Be aware": drift["caveats"] if drift else [],
    }
    if grant := diagnosis.get("grant"):
        lists[GRANT] = [f"{grant};"]
    return {heading: lines for heading, lines in lists.items() if lines}


def _gap(entry: Gap) -> str:
    subject = f"{entry['check']}, {entry['object']}" if entry["object"] else entry["check"]
    return f"{subject}: {entry['reason']}"


def coverage(diagnosis: Diagnosis) -> str:
    parts = {"Checked": diagnosis["checked"], "Not in use here": diagnosis["notApplicable"]}
    return " ".join(f"{name}: {', '.join(checks)}." for name, checks in parts.items() if checks)
