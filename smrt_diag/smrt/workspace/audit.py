"""Faults in the use of the framework: undeclared imports, missing or home-made manifests."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, cast

from smrt_diag.codes import Code
from smrt_diag.connection.provenance import STATIC
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.loose_json import as_object
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Audit, AuditFinding, Evidence, Record
from smrt_diag.smrt.workspace.syntax import imports_of
from smrt_diag.smrt.workspace.workspace import every_package
from smrt_diag.text.wording import listed
from smrt_diag.tools.budget import cap_lists, fit_diagnostics, fit_page
from smrt_diag.tools.paging import Pager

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
    """Return a page of the findings in every package under `root`, the worst first."""
    pager = Pager(limit, cursor, ["findings"])
    workspace = every_package(root)
    audits = [_PackageAudit(package) for package in workspace.packages(PackageLoader())]
    findings = sorted(
        (finding for audit in audits for finding in audit.findings()),
        key=lambda found: (_SEVERITIES.index(found["severity"]), found["area"], found["title"]),
    )
    if not evidence:
        for finding in findings:
            del finding["evidence"]
            finding.pop("omittedEvidenceCount", None)
    shown = pager.items("findings", findings, fit_page)
    counts = Counter[str](finding["severity"] for finding in findings)
    problems = [problem for audit in audits for problem in audit.package.diagnostics]
    packages = cap_lists({"packages": [audit.inventory() for audit in audits]}, _INVENTORY_CHARS)
    return cast(
        Audit,
        {
            "provenance": STATIC,
            "projectPath": ".",
            "packageCount": len(audits),
            **packages,
            "findingCount": len(findings),
            "findings": shown,
            "nextCursor": pager.next_cursor,
            "summary": {severity: counts[severity] for severity in _SEVERITIES},
            "referenceChecks": [check.name for check in _CHECKS],
            "suggestedFollowUpIssues": [
                {
                    "title": finding["suggestedIssueTitle"],
                    "severity": finding["severity"],
                    "area": finding["area"],
                }
                for finding in shown
            ],
            "diagnostics": fit_diagnostics(workspace.diagnostics + problems),
        },
    )


def _is_shipped_code(name: str) -> bool:
    return bool(_CODE.search(name)) and not _NOT_SHIPPED.search(name)


class _PackageAudit:
    """One package's imports and manifest writers, from one reading of its source files."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.imports: dict[str, list[Evidence]] = {}
        self.manifest_writers: list[Evidence] = []
        for name in filter(_is_shipped_code, package.files):
            text = package.read(name) or ""
            self._note_imports(name, text)
            self._note_manifest_writer(name, text)
        self.missing = sorted(self.imports.keys() - {package.name, *package.dependencies})
        if self.missing and not package.json:
            self.missing = []
            reason = f"without a usable {package.path('package.json')}, imports are not checked"
            package.report_unreadable("package.json", reason)

    def _note_imports(self, name: str, text: str) -> None:
        if _VENDOR not in text:  # saves parsing the file
            return
        file = self.package.path(name)
        for module, line in imports_of(name, text):
            if module.startswith(_VENDOR):
                imported = "/".join(module.split("/")[:2])
                evidence: Evidence = {"filePath": file, "line": line, "detail": f"imports {module}"}
                self.imports.setdefault(imported, []).append(evidence)

    def _note_manifest_writer(self, name: str, text: str) -> None:
        """Note a file that seems to write a manifest without the framework's scanner."""
        if "manifest.json" not in text or f"{FRAMEWORK_PREFIX}scanner" in text:
            return
        write = _WRITES_FILE.search(text)
        if write and _OBJECTS_KEY.search(text):
            file = self.package.path(name)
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
            "declaredHappyVerticalDependencies": [
                name for name in declared if name.startswith(_VENDOR)
            ],
            "importedHappyVerticalPackages": sorted(self.imports),
            "missingHappyVerticalDependencies": self.missing,
            "hasSvelteKit": "@sveltejs/kit" in declared,
            "hasSmrtSvelte": f"{FRAMEWORK_PREFIX}svelte" in declared,
        }

    def findings(self) -> Iterator[AuditFinding]:
        if self.missing:
            yield self._missing_dependencies()
        for writer in self.manifest_writers:
            title = f"{writer['filePath']} seems to write its own object manifest"
            task = f"Replace the manifest that {writer['filePath']} writes with the scanner's"
            yield _finding(codes.CUSTOM_MANIFEST, "high", title, task, [writer])
        if self.package.manifest is None and self.package.scan.entries:
            yield self._missing_manifest()

    def _missing_dependencies(self) -> AuditFinding:
        lacks_framework = any(name.startswith(FRAMEWORK_PREFIX) for name in self.missing)
        # Evidence is cut short, so each package's first import comes before any second one.
        first_imports = [self.imports[name][0] for name in self.missing]
        later_imports = [place for name in self.missing for place in self.imports[name][1:]]
        return _finding(
            codes.MISSING_DEPENDENCIES,
            "high" if lacks_framework else "medium",
            f"{self.package.name} imports {listed(self.missing)} without declaring it",
            f"Declare {listed(self.missing)} in {self.package.path('package.json')}",
            first_imports + later_imports,
        )

    def _missing_manifest(self) -> AuditFinding:
        package = self.package
        classes: list[Evidence] = [
            {
                "filePath": package.path(entry["filePath"]),
                "detail": f"declares {entry['className']}",
            }
            for entry in package.scan.entries.values()
        ]
        title = f"{package.name} has @smrt classes but no generated manifest"
        task = f"Generate the manifest of {package.name}"
        return _finding(codes.MISSING_MANIFEST, "low", title, task, classes)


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
