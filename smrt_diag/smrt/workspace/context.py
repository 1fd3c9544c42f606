"""Context for a review, a design or work on one package."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from smrt_diag.connection.provenance import STATIC
from smrt_diag.smrt.manifests.reading import COLLECTION_BASES
from smrt_diag.smrt.workspace.bundle import MARKDOWN_CHARS, BundleDraft
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.markdown import code_items, impact_lines, problem_lines, prose
from smrt_diag.smrt.workspace.models import Model
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import (
    Detail,
    Mode,
    PackageScope,
    SpecialistContext,
    Task,
    TaskContext,
)
from smrt_diag.smrt.workspace.selection import (
    model_score,
    ranked_models,
    sdk_packages_of,
    select_packages,
)
from smrt_diag.smrt.workspace.words import Topic
from smrt_diag.text.wording import listed

_SKETCHED_MODELS = 6  # of each package
_SPECIALIST_FILES = 120
# Routes, prompts and tests, in the order in which they matter to a package's specialist.
_WORKING_FILES = (
    re.compile(r"(?:^|/)routes/"),
    re.compile(r"(?:^|/)prompts?[/.]"),
    re.compile(r"\.(?:test|spec)\.[cm]?[jt]sx?$"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The arguments of `build-context`, and the size of its Markdown (None: never cut)."""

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
    """Return the packages, facts and prompt bundle for a review or a design."""
    if request.task == "review":
        return _review_context(index, request)
    return _architecture_context(index, request)


def _review_context(index: WorkspaceIndex, request: Request) -> TaskContext:
    # Imported here, because it loads the source scanner, which a design may not need.
    from smrt_diag.smrt.workspace.review import review_changes

    review = review_changes(index, request.scope, request.changed_files, request.base)
    draft = _draft(index, request, "Code review", review.files)
    draft.sections = {
        "Changed files": code_items(review.files) or ["None."],
        "Tables and columns": list(impact_lines(review.impacts)),
        "Findings": problem_lines(review.findings),
        "Hints": problem_lines(review.hints),
    }
    context = _common_context(draft, request, with_bundle=request.mode != "findings")
    context["mode"] = request.mode
    context["changedFiles"] = review.files
    if request.mode != "prompt-bundle":
        context["schemaImpact"] = review.impacts
        context["deterministicFindings"] = review.findings
        context["reviewHints"] = review.hints
    return context


def _architecture_context(index: WorkspaceIndex, request: Request) -> TaskContext:
    draft = _draft(index, request, "Architecture", changed_files=[])
    sketched: list[Model] = []
    for package in draft.packages:
        sketched += ranked_models(draft.topic, package)[:_SKETCHED_MODELS]
    mentioned = [model for model in sketched if model_score(draft.topic, model) > 0]
    risks = list(_risks(index, mentioned))
    notes = [_describe_match(draft.topic, model) for model in mentioned]
    if not notes:
        notes = ["No class, table or field matches the text."]

    draft.sections = {
        "What exists already": [f"- {prose(note)}" for note in notes],
        "What a change would reach": [f"- {prose(risk)}" for risk in risks],
    }
    context = _common_context(draft, request, with_bundle=True)
    context["recommendations"] = {
        "smrtPackages": [package.name for package in draft.packages],
        "sdkPackages": [package.name for package in draft.sdk_packages],
        "objectModelSketch": [model.label for model in sketched],
        "risks": risks,
        "questions": [],
        "notes": notes,
    }
    return context


def _describe_match(topic: Topic, model: Model) -> str:
    """Return a sentence that says where a model is, and why it matches the caller's words."""
    subject = f"{model.label} in {model.file}" if model.file else model.label
    fields = [field["name"] for field in model.fields if topic.mentions(field["name"])]
    if fields:
        return f"{subject} has {listed(fields)}"
    return f"{subject} matches by name"


def _risks(index: WorkspaceIndex, models: list[Model]) -> Iterator[str]:
    """Yield a sentence for each way in which a change to these models reaches further."""
    models_by_table = _models_by_table(index)
    links_by_target = _links_by_target(index)
    for model in models:
        sharers = [other.name for other in models_by_table[model.table] if other is not model]
        if model.table and sharers:
            yield f"{model.name} shares the table {model.table} with {listed(sharers)}"
        links = links_by_target[model.qualified_name] + links_by_target[model.name]
        if links:
            yield f"{model.name} is referred to by {listed(links)}"
        if model.tenancy:
            yield f"{model.name} is scoped to a tenant ({model.tenancy})"


def _models_by_table(index: WorkspaceIndex) -> defaultdict[str | None, list[Model]]:
    """Group the models by table. A collection class names a table but has no rows of its own."""
    models = defaultdict(list)
    for package in index.packages:
        for model in package.models:
            if model.extends not in COLLECTION_BASES:
                models[model.table].append(model)
    return models


def _links_by_target(index: WorkspaceIndex) -> defaultdict[str, list[str]]:
    """Group the relationships, each as "Class.field", by the name of the class they refer to.

    That name is qualified if the class is in the same package, and else as it was written.
    """
    links: defaultdict[str, list[str]] = defaultdict(list)
    for package in index.packages:
        qualified_names = {model.name: model.qualified_name for model in package.models}
        for model in package.models:
            for link in model.relationships:
                related: str = link.get("related", "")
                if related:
                    target = qualified_names.get(related, related)
                    links[target].append(f"{model.name}.{link['name']}")
    return links


def _draft(
    index: WorkspaceIndex, request: Request, title: str, changed_files: list[str]
) -> BundleDraft:
    """Choose the packages that a request is about, and start its bundle."""
    texts = {"Idea": request.idea, "Focus": request.focus, "Extra context": request.documentation}
    topic = Topic(*texts.values())
    selected = select_packages(index, topic, request.scope, request.package, changed_files)
    return BundleDraft(
        index=index,
        title=title,
        packages=[package for package in selected if package.kind != "sdk"],
        sdk_packages=sdk_packages_of(index, selected),
        topic=topic,
        detail=request.detail,
        max_chars=request.max_chars,
        caller_texts=texts,
        changed_files=changed_files,
    )


def _common_context(draft: BundleDraft, request: Request, *, with_bundle: bool) -> TaskContext:
    """Return the keys that a review and a design both have."""
    complete = request.detail == "complete"
    # The bundle comes first, because reading the docs for it may add diagnostics.
    bundle = draft.render() if with_bundle else None
    context: TaskContext = {
        "provenance": STATIC,
        "task": request.task,
        "detail": request.detail,
        "selectedPackages": [package.record(complete=complete) for package in draft.packages],
        "selectedSdkPackages": [sdk.record(complete=complete) for sdk in draft.sdk_packages],
        "coverage": draft.index.coverage,
        "diagnostics": draft.index.diagnostics,
    }
    if bundle:
        context["promptBundle"] = bundle
    return context


def specialist_context(index: WorkspaceIndex, query: str, focus: str | None) -> SpecialistContext:
    """Return the docs, models and files of the one package that `query` means."""
    package = index.find(query)
    sdk_packages = [sdk for sdk in sdk_packages_of(index, [package]) if sdk is not package]
    files = _working_files(package)
    shown_files = sorted(files[:_SPECIALIST_FILES])
    draft = BundleDraft(
        index=index,
        title="Package specialist",
        packages=[package],
        sdk_packages=sdk_packages,
        topic=Topic(focus),
        detail="full",
        max_chars=MARKDOWN_CHARS,
        caller_texts={"Focus": focus},
        sections={"Files": code_items(shown_files)},
    )
    context: SpecialistContext = {
        "selectedPackage": package.record(),
        "selectedSdkPackages": [sdk.record() for sdk in sdk_packages],
        "sourceFiles": shown_files,
        "promptBundle": draft.render() | {"sourceFiles": shown_files},
        **index.knowledge(),
    }
    if len(shown_files) < len(files):
        context["truncated"] = {"sourceFiles": len(files) - len(shown_files)}
    return context


def _working_files(package: Package) -> list[str]:
    """List what someone who works on a package reads, most important first."""
    candidates = [
        *package.docs,
        "README.md",
        "package.json",
        package.artifact_path,
        package.manifest_path,
    ]
    candidates += [package.inner_path(model.file) for model in package.models if model.file]
    names = [name for name in candidates if name and package.find(name)]
    for pattern in _WORKING_FILES:
        names += [name for name in package.files if pattern.search(name)]
    return list(dict.fromkeys(package.path(name) for name in names))
