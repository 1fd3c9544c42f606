"""What can be said about some changed files without a model: findings, hints and tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from smrt_diag.codes import project as codes
from smrt_diag.smrt.scan.files import is_source
from smrt_diag.smrt.workspace.freshness import source_issues
from smrt_diag.smrt.workspace.impact import schema_impact
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.models import describe_link
from smrt_diag.smrt.workspace.objects import own_models
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Issue, PackageScope, TableImpact
from smrt_diag.text.wording import listed

_ENTRY_POINT = re.compile(r"src/(?:index\.(?:tsx?|js)$|(?:api|cli|mcp|tools)/)")


@dataclass(slots=True)
class Review:
    files: list[str]
    findings: list[Issue] = field(default_factory=list)
    hints: list[Issue] = field(default_factory=list)
    impacts: list[TableImpact] = field(default_factory=list)


def review_changes(
    index: WorkspaceIndex, scope: PackageScope, named: Sequence[str] | None, base: str
) -> Review:
    """Review the named files, or else those that git says changed since `base`."""
    changes = index.changes(base)
    if named is None:
        review = Review(changes.files if changes else [])
    else:
        review = Review(sorted({index.relative_file(name) for name in named if name.strip()}))
    owned = defaultdict(list)
    for file in review.files:
        owned[index.owner(file)].append(file)
    for package, files in owned.items():
        if not package.in_scope(scope):
            continue
        review.findings += (*_flagged_files(package, files), *source_issues(package, set(files)))
        review.hints += _hints(package, set(files))
        if sources := _model_sources(package, files):
            earlier = _earlier_texts(index, package, sources, changes.commit if changes else None)
            review.impacts += schema_impact(package, sources, earlier)
    return review


def _model_sources(package: Package, files: list[str]) -> set[str]:
    """Return those of the files that a scan of the package reads, or would if they were there."""
    return {
        name
        for name in filter(is_source, map(package.inner_path, files))
        if not any(package.find(f"{up}/package.json") for up in PurePosixPath(name).parents[:-1])
    }


def _earlier_texts(
    index: WorkspaceIndex, package: Package, sources: set[str], commit: str | None
) -> dict[str, str] | None:
    stored = index.stored_texts(commit, set(map(package.path, sources))) if commit else None
    return stored and {package.inner_path(file): text for file, text in stored.items()}


def _flagged_files(package: Package, files: list[str]) -> Iterator[Issue]:
    for name in map(package.inner_path, files):
        if name == "package.json":
            code, what = codes.PACKAGE_MANIFEST_REVIEW, "the package.json"
        elif _ENTRY_POINT.match(name):
            code, what = codes.PUBLIC_ENTRYPOINT_REVIEW, "a public entry point"
        elif name == "AGENTS.md" or name in package.docs:
            code, what = codes.AGENT_EXPERTISE_REVIEW, "an agent doc"
        else:
            continue
        yield package.issue(code, f"{what} of {package.name} changed", name)


def _hints(package: Package, files: set[str]) -> Iterator[Issue]:
    scanned = own_models(package, package.scan, files) if package.scan.entries else None
    for model in package.models if scanned is None else scanned:
        if model.file is None or model.file not in files:
            continue
        name = package.inner_path(model.file)
        if links := [describe_link(link["name"], link) for link in model.relationships]:
            yield package.issue(codes.RELATIONSHIP_REVIEW, f"{model.name}: {listed(links)}", name)
        if model.mcp_tools:
            message = f"{model.name} is exposed as {listed(model.mcp_tools)}"
            yield package.issue(codes.MCP_SURFACE_REVIEW, message, name)
