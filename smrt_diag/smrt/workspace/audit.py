"""Faults in the use of the framework: undeclared imports, missing or home-made manifests."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, cast

from smrt_diag.codes import Code
from smrt_diag.codes import project as codes
from smrt_diag.connection.provenance import STATIC
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX
from smrt_diag.smrt.workspace.budget import bounded, page, shortened
from smrt_diag.smrt.workspace.loose_json import as_object
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Audit, AuditFinding, Evidence, Record
from smrt_diag.smrt.workspace.syntax import imports_of
from smrt_diag.smrt.workspace.workspace import every_package
from smrt_diag.text.wording import listed

_SEVERITIES = ("high", "medium", "low")
_CHECKS = (codes.MISSING_DEPENDENCIES, codes.CUSTOM_MANIFEST, codes.MISSING_MANIFEST)

_VENDOR = "@happyvertical/"
_MAX_EVIDENCE = 20
_INVENTORY_CHARS = 8_000
_CODE = re.compile(r"\.(?:[cm]?[jt]sx?|svelte)$")
_NOT_SHIPPED = re.compile(r"\.(?:d|test|spec)\.\w+$|(?:^|/)__tests__/")
_WRITES_FILE = re.compile(r"\bwriteFile(?:Sync)?\s*\(")
_OBJECTS_KEY = re.compile(r"\bobjects[\"']?\s*[:,}]")


def audit_project(root: Path, *, evidence: bool, limit: int | None, cursor: str | None) -> Audit:
    workspace = every_package(root)
    audits = [_PackageAudit(package) for package in workspace.packages(PackageLoader())]
    findings = sorted(
        (finding for audit in audits for finding in audit.findings()),
        key=lambda found: (_SEVERITIES.index(found["severity"]), found["area"], found["title"]),
    )
    for finding in [] if evidence else findings:
        del finding["evidence"]
        finding.pop("omittedEvidenceCount", None)
    shown, next_cursor = page(findings, cursor, limit)
    counts = Counter[str](finding["severity"] for finding in findings)
    problems = [problem for audit in audits for problem in audit.package.diagnostics]
    packages = bounded({"packages": [audit.inventory() for audit in audits]}, _INVENTORY_CHARS)
    return cast(
        Audit,
        {
            "provenance": STATIC,
            "projectPath": ".",
            "packageCount": len(audits),
            **packages,
            "findingCount": len(findings),
            "findings": shown,
            "nextCursor": next_cursor,
            "summary": {severity: counts[severity] for severity in _SEVERITIES},
            "referenceChecks": [check.name for check in _CHECKS],
            "suggestedFollowUpIssues": [
                {
                    "title": one["suggestedIssueTitle"],
                    "severity": one["severity"],
                    "area": one["area"],
                }
                for one in shown
            ],
            "diagnostics": shortened(workspace.diagnostics + problems),
        },
    )


def _is_shipped_code(name: str) -> bool:
    return bool(_CODE.search(name)) and not _NOT_SHIPPED.search(name)


class _PackageAudit:
    """Reads each of one package's source files once."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.imports: dict[str, list[Evidence]] = {}
        self.manifest_writers: list[Evidence] = []
        for name in filter(_is_shipped_code, package.files):
            self._read(name, package.read(name) or "")
        self.missing = sorted(self.imports.keys() - {package.name, *package.dependencies})
        if self.missing and not package.json:
            self.missing = []
            reason = f"without a usable {package.path('package.json')}, imports are not checked"
            package.report_unreadable("package.json", reason)

    def _read(self, name: str, text: str) -> None:
        file = self.package.path(name)
        for module, line in imports_of(name, text) if _VENDOR in text else ():
            if module.startswith(_VENDOR):
                imported = "/".join(module.split("/")[:2])
                evidence: Evidence = {"filePath": file, "line": line, "detail": f"imports {module}"}
                self.imports.setdefault(imported, []).append(evidence)
        if "manifest.json" in text and f"{FRAMEWORK_PREFIX}scanner" not in text:
            write = _WRITES_FILE.search(text)
            if write and _OBJECTS_KEY.search(text):
                line = text.count("\n", 0, write.start()) + 1
                detail = "writes a file, and names manifest.json and `objects`"
                self.manifest_writers.append({"filePath": file, "line": line, "detail": detail})

    def inventory(self) -> Record:
        declared = self.package.dependencies
        return {
            "name": self.package.name,
            "path": self.package.directory,
            "private": bool(self.package.json.get("private")),
            "scripts": sorted(as_object(self.package.json.get("scripts"))),
            "declaredHappyVerticalDependencies": [n for n in declared if n.startswith(_VENDOR)],
            "importedHappyVerticalPackages": sorted(self.imports),
            "missingHappyVerticalDependencies": self.missing,
            "hasSvelteKit": "@sveltejs/kit" in declared,
            "hasSmrtSvelte": f"{FRAMEWORK_PREFIX}svelte" in declared,
        }

    def findings(self) -> Iterator[AuditFinding]:
        name = self.package.name
        if self.missing:
            places = [self.imports[missing] for missing in self.missing]
            yield _finding(
                codes.MISSING_DEPENDENCIES,
                "high"
                if any(one.startswith(FRAMEWORK_PREFIX) for one in self.missing)
                else "medium",
                f"{name} imports {listed(self.missing)} without declaring it",
                f"Declare {listed(self.missing)} in {self.package.path('package.json')}",
                [first for first, *_ in places] + [one for _, *rest in places for one in rest],
            )
        for writer in self.manifest_writers:
            title = f"{writer['filePath']} seems to write its own object manifest"
            task = f"Replace the manifest that {writer['filePath']} writes with the scanner's"
            yield _finding(codes.CUSTOM_MANIFEST, "high", title, task, [writer])
        if self.package.manifest is None and (entries := self.package.scan.entries):
            yield _finding(
                codes.MISSING_MANIFEST,
                "low",
                f"{name} has @smrt classes but no generated manifest",
                f"Generate the manifest of {name}",
                [
                    {
                        "filePath": self.package.path(entry["filePath"]),
                        "detail": f"declares {entry['className']}",
                    }
                    for entry in entries.values()
                ],
            )


def _finding(
    code: Code,
    severity: Literal["high", "medium", "low"],
    title: str,
    task: str,
    evidence: list[Evidence],
) -> AuditFinding:
    finding: AuditFinding = {
        "severity": severity,
        "area": "dependencies" if code is codes.MISSING_DEPENDENCIES else "manifest",
        "code": code.name,
        "title": title,
        "evidence": evidence[:_MAX_EVIDENCE],
        "recommendation": code.next_step,
        "suggestedIssueTitle": task,
    }
    if len(evidence) > _MAX_EVIDENCE:
        finding["omittedEvidenceCount"] = len(evidence) - _MAX_EVIDENCE
    return finding
