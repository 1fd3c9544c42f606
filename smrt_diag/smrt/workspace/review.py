"""What can be said about some changed files without a model: findings, hints and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from smrt_diag.smrt.scan.files import is_source
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.freshness import source_issues
from smrt_diag.smrt.workspace.impact import schema_impact
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.models import describe_link
from smrt_diag.smrt.workspace.objects import own_models
from smrt_diag.smrt.workspace.package import AGENT_DOC, Package
from smrt_diag.smrt.workspace.results import Issue, PackageScope, TableImpact
from smrt_diag.text.wording import listed

_ENTRY_POINT = re.compile(r"src/(?:index\.(?:tsx?|js)$|(?:api|cli|mcp|tools)/)")


@dataclass(slots=True)
class Review:
    """The changed files, what is wrong or needs a look in them, and the tables they touch."""

    files: list[str]
    findings: list[Issue] = field(default_factory=list)
    hints: list[Issue] = field(default_factory=list)
    impacts: list[TableImpact] = field(default_factory=list)


def review_changes(
    index: WorkspaceIndex, scope: PackageScope, named_files: Sequence[str] | None, base: str
) -> Review:
    """Review the named files, or else those that git says changed since `base`."""
    changes = index.changes(base)
    commit = changes.commit if changes else None
    if named_files is not None:
        changed_files = sorted({index.relative_file(name) for name in named_files if name.strip()})
    elif changes:
        changed_files = changes.files
    else:
        changed_files = []

    files_by_package = defaultdict(list)
    for file in changed_files:
        files_by_package[index.owner(file)].append(file)

    review = Review(changed_files)
    for package, files in files_by_package.items():
        if not package.in_scope(scope):
            continue
        review.findings += _flagged_files(package, files)
        review.findings += source_issues(package, set(files))
        review.hints += _hints(package, set(files))
        if sources := _model_sources(package, files):
            earlier_texts = _earlier_texts(index, package, sources, commit)
            review.impacts += schema_impact(package, sources, earlier_texts)
    return review


def _model_sources(package: Package, files: list[str]) -> set[str]:
    """Return those of the files that a scan of the package reads, or would if they were there."""
    names = [package.inner_path(file) for file in files]
    return {name for name in names if is_source(name) and not _is_in_nested_package(package, name)}


def _is_in_nested_package(package: Package, name: str) -> bool:
    folders = PurePosixPath(name).parents[:-1]  # the last is the package's own folder
    return any(package.find(f"{folder}/package.json") for folder in folders)


def _earlier_texts(
    index: WorkspaceIndex, package: Package, sources: set[str], commit: str | None
) -> dict[str, str] | None:
    """Return the text that a package's sources had in a commit, or None if git cannot say."""
    if not commit:
        return None
    stored = index.stored_texts(commit, {package.path(name) for name in sources})
    if stored is None:
        return None
    return {package.inner_path(file): text for file, text in stored.items()}


def _flagged_files(package: Package, files: list[str]) -> Iterator[Issue]:
    """Yield an issue for each changed file on which other packages, or agents, depend."""
    for file in files:
        name = package.inner_path(file)
        if name == "package.json":
            code, what = codes.PACKAGE_MANIFEST_REVIEW, "the package.json"
        elif _ENTRY_POINT.match(name):
            code, what = codes.PUBLIC_ENTRYPOINT_REVIEW, "a public entry point"
        elif name == AGENT_DOC or name in package.docs:
            code, what = codes.AGENT_EXPERTISE_REVIEW, "an agent doc"
        else:
            continue
        yield package.issue(code, f"{what} of {package.name} changed", name)


def _hints(package: Package, files: set[str]) -> Iterator[Issue]:
    """Yield the relationships and MCP tools of the models that these files declare."""
    # The source is newer than any manifest or artifact, so it is preferred.
    models = own_models(package, package.scan, files) if package.scan.entries else package.models
    for model in models:
        if model.file is None or model.file not in files:
            continue
        name = package.inner_path(model.file)
        links = [describe_link(link["name"], link) for link in model.relationships]
        if links:
            yield package.issue(codes.RELATIONSHIP_REVIEW, f"{model.name}: {listed(links)}", name)
        if model.mcp_tools:
            message = f"{model.name} is exposed as {listed(model.mcp_tools)}"
            yield package.issue(codes.MCP_SURFACE_REVIEW, message, name)
