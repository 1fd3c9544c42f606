"""Context for a review, a design or work on one package."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from smrt_diag.connection.provenance import STATIC
from smrt_diag.smrt.manifests.manifests import COLLECTION_BASES
from smrt_diag.smrt.workspace.bundle import MARKDOWN_CHARS, Brief
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.markdown import code, impact_lines, problem_lines, prose
from smrt_diag.smrt.workspace.models import Model
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import (
    Detail,
    Mode,
    PackageScope,
    Recommendations,
    SpecialistContext,
    Task,
    TaskContext,
)
from smrt_diag.smrt.workspace.selection import (
    model_score,
    ranked_models,
    select_packages,
    split_sdk,
)
from smrt_diag.smrt.workspace.words import Topic
from smrt_diag.text.wording import listed

_SKETCHED_MODELS = 6
_SPECIALIST_FILES = 120
_WORKING_FILES = (
    re.compile(r"(?:^|/)routes/"),
    re.compile(r"(?:^|/)prompts?[/.]"),
    re.compile(r"\.(?:test|spec)\.[cm]?[jt]sx?$"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    task: Task
    changed_files: Sequence[str] | None = None
    base: str = "HEAD"
    idea: str | None = None
    focus: str | None = None
    documentation: str | None = None
    scope: PackageScope = "project"
    package: str | None = None
    mode: Mode = "both"
    detail: Detail = "summary"
    max_chars: int | None = MARKDOWN_CHARS


def build_context(index: WorkspaceIndex, request: Request) -> TaskContext:
    return _review(index, request) if request.task == "review" else _architecture(index, request)


def _review(index: WorkspaceIndex, request: Request) -> TaskContext:
    from smrt_diag.smrt.workspace.review import review_changes

    review = review_changes(index, request.scope, request.changed_files, request.base)
    brief = _brief(index, request, "Code review", review.files)
    brief.sections = {
        "Changed files": [f"- {code(file)}" for file in review.files] or ["None."],
        "Tables and columns": list(impact_lines(review.impacts)),
        "Findings": problem_lines(review.findings),
        "Hints": problem_lines(review.hints),
    }
    context = _context(brief, request, with_bundle=request.mode != "findings")
    context["mode"] = request.mode
    context["changedFiles"] = review.files
    if request.mode != "prompt-bundle":
        context["schemaImpact"] = review.impacts
        context["deterministicFindings"] = review.findings
        context["reviewHints"] = review.hints
    return context


def _architecture(index: WorkspaceIndex, request: Request) -> TaskContext:
    brief = _brief(index, request, "Architecture", [])
    relevant = [
        model
        for package in brief.packages
        for model in ranked_models(brief.topic, package)[:_SKETCHED_MODELS]
    ]
    mentioned = [model for model in relevant if model_score(brief.topic, model)]
    recommendations: Recommendations = {
        "smrtPackages": [package.name for package in brief.packages],
        "sdkPackages": [package.name for package in brief.sdk_packages],
        "objectModelSketch": [model.label for model in relevant],
        "risks": list(_risks(index, mentioned)),
        "questions": [],
        "notes": [_match(brief.topic, model) for model in mentioned]
        or ["No class, table or field matches the text."],
    }
    brief.sections = {
        "What exists already": [f"- {prose(note)}" for note in recommendations["notes"]],
        "What a change would reach": [f"- {prose(risk)}" for risk in recommendations["risks"]],
    }
    context = _context(brief, request, with_bundle=True)
    context["recommendations"] = recommendations
    return context


def _match(topic: Topic, model: Model) -> str:
    fields = [field["name"] for field in model.fields if topic.mentions(field["name"])]
    place = f" in {model.file}" if model.file else ""
    return f"{model.label}{place} " + (f"has {listed(fields)}" if fields else "matches by name")


def _risks(index: WorkspaceIndex, models: list[Model]) -> Iterator[str]:
    families, referrers = defaultdict(list), defaultdict(list)
    for package in index.packages:
        own = {model.name: model.qualified_name for model in package.models}
        for model in package.models:
            if model.extends not in COLLECTION_BASES:
                families[model.table].append(model)
            for link in model.relationships:
                target = own.get(link.get("related", ""), link.get("related"))
                referrers[target].append(f"{model.name}.{link['name']}")
    for model in models:
        family = [other.name for other in families[model.table] if other is not model]
        if model.table and family:
            yield f"{model.name} shares the table {model.table} with {listed(family)}"
        if links := referrers[model.qualified_name] + referrers[model.name]:
            yield f"{model.name} is referred to by {listed(links)}"
        if model.tenancy:
            yield f"{model.name} is scoped to a tenant ({model.tenancy})"


def _brief(index: WorkspaceIndex, request: Request, title: str, files: list[str]) -> Brief:
    texts = {"Idea": request.idea, "Focus": request.focus, "Extra context": request.documentation}
    topic = Topic(*texts.values())
    selected = select_packages(index, topic, request.scope, request.package, files)
    packages, sdk = split_sdk(index, selected)
    return Brief(
        index, title, packages, sdk, topic, request.detail, request.max_chars, texts, files
    )


def _context(brief: Brief, request: Request, *, with_bundle: bool) -> TaskContext:
    complete = request.detail == "complete"
    bundle = brief.bundle() if with_bundle else None
    context: TaskContext = {
        "provenance": STATIC,
        "task": request.task,
        "detail": request.detail,
        "selectedPackages": [package.record(complete=complete) for package in brief.packages],
        "selectedSdkPackages": [sdk.record(complete=complete) for sdk in brief.sdk_packages],
        "coverage": brief.index.coverage,
        "diagnostics": brief.index.diagnostics,
    }
    if bundle:
        context["promptBundle"] = bundle
    return context


def specialist_context(index: WorkspaceIndex, query: str, focus: str | None) -> SpecialistContext:
    package = index.find(query)
    sdk = [found for found in split_sdk(index, [package])[1] if found is not package]
    files = _working_files(package)
    kept = sorted(files[:_SPECIALIST_FILES])
    request = {"Focus": focus}
    brief = Brief(
        index, "Package specialist", [package], sdk, Topic(focus), "full", MARKDOWN_CHARS, request
    )
    brief.sections = {"Files": [f"- {code(file)}" for file in kept]}
    context: SpecialistContext = {
        "selectedPackage": package.record(),
        "selectedSdkPackages": [found.record() for found in sdk],
        "sourceFiles": kept,
        "promptBundle": brief.bundle() | {"sourceFiles": kept},
        **index.knowledge(),
    }
    if len(kept) < len(files):
        context["truncated"] = {"sourceFiles": len(files) - len(kept)}
    return context


def _working_files(package: Package) -> list[str]:
    """List what someone who works on a package reads, most important first."""
    named = (*package.docs, "README.md", "package.json", package.artifact_path)
    models = (package.inner_path(model.file) for model in package.models if model.file)
    names = filter(None, (*named, package.manifest_path, *models))
    files = [package.path(name) for name in names if package.find(name)]
    for pattern in _WORKING_FILES:
        files += map(package.path, filter(pattern.search, package.files))
    return list(dict.fromkeys(files))
