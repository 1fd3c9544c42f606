"""The data of the project tools' answers. Paths are relative to the project's root.

A class's docstring becomes part of its tools' output schema, so notes for maintainers are comments.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from smrt_diag.codes import Diagnostic, Severity

# Which packages a tool looks at. "local" and "package" both mean the authored ones.
PackageScope = Literal["project", "local", "package", "sdk", "installed"]
Detail = Literal["summary", "full", "complete"]
Mode = Literal["findings", "prompt-bundle", "both"]
Task = Literal["review", "architecture"]
ObjectSource = Literal["domain-artifact", "manifest", "scanner", "none"]
TableStatus = Literal["added", "removed", "changed", "unchanged", "unknown"]
Record = dict[str, Any]

# The keys that the scrubber leaves alone. They hold names and relative paths, or text whose free
# parts were scrubbed as it was put together.
_NAME_KEYS = """changedFiles changedPackages checkedPaths className code collection
    collectionExportName columns conflictColumns docs exportName extends extendsTypeArg field fields
    file filePath installedPackages manifestKey manifestPath methods name nextCursor
    objectModelSketch packageDirs packageName packages packagesWithObjects promptBundle
    qualifiedName related relatedClass relationships schemaImpact sdkPackages selectedPackage
    selectedPackages selectedSdkPackages smrtPackages sourceFiles tableName workspaceGlobs"""
NAME_KEYS = frozenset(_NAME_KEYS.split())


class WithProvenance(TypedDict):
    provenance: str


class Bounded(WithProvenance):
    truncated: NotRequired[dict[str, int]]  # entries left out, by the path of their list


class InventoryCut(TypedDict):
    returnedObjectCount: int
    omittedObjectCount: int
    budgetChars: int
    guidance: str


class Inventory(WithProvenance):
    projectPath: str
    manifestSource: Literal["manifest", "scanner", "none"]
    manifestSourceReason: str
    manifestPath: NotRequired[str]
    packageName: NotRequired[str]
    packageVersion: NotRequired[str]
    detail: str
    objectCount: int
    scannedFileCount: NotRequired[int]
    parseTimeMs: NotRequired[int]
    truncated: NotRequired[InventoryCut]
    nextCursor: str | None
    objects: list[Record]
    diagnostics: list[Diagnostic]


class Issue(TypedDict):
    severity: Severity
    code: str
    message: str
    remedy: str
    file: NotRequired[str]
    line: NotRequired[int]
    packageName: str


class Freshness(WithProvenance):
    ok: bool
    checkedAt: str
    rootDir: str
    issueCount: int
    errorCount: int
    warningCount: int
    issues: list[Issue]
    nextCursor: NotRequired[str | None]


class CoverageGap(TypedDict):
    name: str
    reason: str
    checkedPaths: list[str]
    remedy: str


class Coverage(TypedDict):
    workspaceGlobs: list[str]
    workspaceGlobSource: str
    packageDirs: list[str]
    packagesWithObjects: list[str]
    packagesWithoutObjects: list[CoverageGap]


class Knowledge(Bounded):
    """What every answer from the index says about how much of the project it saw."""

    coverage: Coverage
    diagnostics: list[Diagnostic]


class Reflection(Knowledge):
    rootDir: str
    packageCount: int
    smrtPackageCount: int
    sdkPackageCount: int
    relationshipsV2: dict[str, int]
    freshness: Freshness


class DomainReflection(Reflection):
    domainKnowledgePackageCount: int
    missingDomainKnowledgePackages: list[str]


class ColumnChange(TypedDict):
    name: str
    before: str
    after: str


class TableImpact(TypedDict):
    """A table that changed files declare or alter. Without an earlier version, nothing differs."""

    table: str
    status: TableStatus
    comparedWith: Literal["git", "manifest"] | None
    files: list[str]
    classes: list[str]
    columns: list[str]
    addedColumns: list[str]
    removedColumns: list[str]
    changedColumns: list[ColumnChange]
    changedIndexes: list[str]
    sharedWith: list[str]
    referencedBy: list[str]


class PromptBundle(TypedDict):
    title: str
    instructions: str
    contextMarkdown: str
    selectedPackages: list[str]
    selectedSdkPackages: list[str]
    sourceFiles: list[str]


class Recommendations(TypedDict):
    smrtPackages: list[str]
    sdkPackages: list[str]
    objectModelSketch: list[str]
    risks: list[str]
    questions: list[str]
    notes: list[str]


class TaskContext(Knowledge):
    task: Task
    detail: Detail
    selectedPackages: list[Record]
    selectedSdkPackages: list[Record]
    promptBundle: NotRequired[PromptBundle]
    mode: NotRequired[Mode]
    changedFiles: NotRequired[list[str]]
    schemaImpact: NotRequired[list[TableImpact]]
    deterministicFindings: NotRequired[list[Issue]]
    reviewHints: NotRequired[list[Issue]]
    recommendations: NotRequired[Recommendations]


class SpecialistContext(Knowledge):
    selectedPackage: Record
    selectedSdkPackages: list[Record]
    sourceFiles: list[str]
    promptBundle: PromptBundle


class Evidence(TypedDict):
    filePath: str
    line: NotRequired[int]
    detail: str


class AuditFinding(TypedDict):
    severity: Literal["high", "medium", "low"]
    area: str
    code: str
    title: str
    evidence: NotRequired[list[Evidence]]
    omittedEvidenceCount: NotRequired[int]
    recommendation: str
    suggestedIssueTitle: str


class Audit(Bounded):
    projectPath: str
    packageCount: int
    packages: list[Record]
    findingCount: int
    findings: list[AuditFinding]
    nextCursor: str | None
    summary: dict[str, int]
    referenceChecks: list[str]
    suggestedFollowUpIssues: list[dict[str, str]]
    diagnostics: list[Diagnostic]


class Skill(TypedDict):
    name: str
    description: str
    path: str
    references: list[str]


class ReferenceFile(TypedDict):
    path: str
    content: str


class SkillList(WithProvenance):
    skills: list[Skill]


class SkillContent(WithProvenance, Skill):
    skillMarkdown: str
    referenceFiles: list[ReferenceFile]
