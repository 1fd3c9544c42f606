"""One finding a cause: of those that blame the same thing, the worst takes the others in."""

from collections.abc import Iterable

from smrt_diag.diagnosis.check import Finding
from smrt_diag.diagnosis.checkup import SEVERITIES, Checkup

Culprit = tuple[str, int | str]  # ("process", pid), ("prepared", gid), ("slot", name), ...


def blame(checkup: Checkup, finding: Finding, culprits: Iterable[Culprit]) -> Finding:
    """Note what is behind a finding, and return the finding with details that can be added to."""
    finding = finding._replace(details=list(finding.details))
    checkup.shared(_blamed).append((finding, set(culprits)))
    return finding


def processes(pids: Iterable[int]) -> list[Culprit]:
    return [("process", pid) for pid in pids]


def fold_symptoms(checkup: Checkup) -> None:
    """Hang each finding under a worse one with a culprit in common. Of equals, the first leads."""
    leading: list[tuple[Finding, set[Culprit]]] = []
    blamed = [b for b in checkup.shared(_blamed) if b[0].code.name not in checkup.skip]
    for finding, culprits in sorted(blamed, key=lambda b: SEVERITIES.index(b[0].code.severity)):
        leader = next((other for other, theirs in leading if theirs & culprits), None)
        if leader is None:
            leading.append((finding, culprits))
            continue
        checkup.withdraw(finding)
        assert isinstance(leader.details, list)
        leader.details.append(f"From the same cause: {finding.message}")
        symptom = {"code": finding.code.name, **finding.evidence}
        leader.evidence.setdefault("symptoms", []).append(symptom)


def _blamed(_: Checkup) -> list[tuple[Finding, set[Culprit]]]:
    return []
