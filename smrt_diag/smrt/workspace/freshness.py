"""Do a project's agent docs, knowledge artifacts and manifests still match it?"""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from smrt_diag.codes import project as codes
from smrt_diag.codes.registry import STALE_MANIFEST
from smrt_diag.connection.provenance import STATIC
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.staleness import compare_with_scan
from smrt_diag.smrt.manifests.summary import timestamp
from smrt_diag.smrt.workspace.hashes import manifest_hash, text_hashes
from smrt_diag.smrt.workspace.index import WorkspaceIndex
from smrt_diag.smrt.workspace.loose_json import as_object, as_text, as_texts
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.precision import precision_issues
from smrt_diag.smrt.workspace.results import Freshness, Issue

_RETIRED_NAMES = {
    codes.STALE_HAVE_NAMESPACE: re.compile(r"(?<!\w)@have/"),
    codes.STALE_CORE_NAMESPACE: re.compile(r"(?<!\w)@smrt/core\b"),
    codes.STALE_FIELD_HELPERS: re.compile(r"@happyvertical/smrt-core/fields\b"),
}
_PUBLISHED_DOCS = {"AGENTS.md": codes.FILES_MISSING_AGENTS, "CLAUDE.md": codes.FILES_MISSING_CLAUDE}
_GLOB_SIGNS = re.compile(r"[*?\[{!]")
_SEVERITIES = ("error", "warning", "info")


def check_freshness(
    index: WorkspaceIndex, packages: list[Package], *, strict: bool = False, changed: bool = False
) -> Freshness:
    """Check the authored packages among these. `changed` narrows the checks of text and numbers."""
    changes = index.changes() if changed else None
    only = None if changes is None else set(changes.files)
    issues = [
        issue
        for package in packages
        if not package.installed_as
        for issue in (
            *_layout_issues(index, package),
            *_artifact_issues(package),
            *source_issues(package, only),
            *_unreadable_files(package),
        )
    ]
    for issue in issues:
        if strict and issue["code"].startswith("stale"):
            issue["severity"] = "error"
    issues.sort(key=lambda issue: _SEVERITIES.index(issue["severity"]))
    errors = sum(issue["severity"] == "error" for issue in issues)
    return {
        "provenance": STATIC,
        "ok": not errors,
        "checkedAt": timestamp(),
        "rootDir": ".",
        "issueCount": len(issues),
        "errorCount": errors,
        "warningCount": len(issues) - errors,
        "issues": issues,
    }


def source_issues(package: Package, only: Collection[str] | None) -> Iterator[Issue]:
    """Check what people edit: retired names in docs, numeric fields, and the models' manifest."""
    for issue in (*_retired_names(package), *precision_issues(package)):
        if only is None or issue["file"] in only:
            yield issue
    yield from _stale_manifest(package)


def _stale_manifest(package: Package) -> Iterator[Issue]:
    if built := package.manifest:
        classes = ClassIndex([built, *package.needed]).objects.values()
        for found in compare_with_scan(package.folder, built, classes, package.scan):
            file = found.get("filePath") or package.manifest_path or "."
            yield package.issue(STALE_MANIFEST, found["message"], file, found.get("line"))


def _unreadable_files(package: Package) -> Iterator[Issue]:
    for found in package.diagnostics:
        if found["code"] == codes.UNREADABLE_PROJECT_FILE.name:
            name = package.inner_path(found["filePath"])
            yield package.issue(codes.UNREADABLE_PROJECT_FILE, found["message"], name)


def _layout_issues(index: WorkspaceIndex, package: Package) -> Iterator[Issue]:
    members = index.workspace.members
    if package.kind == "sdk" or (members and package.folder == package.root):
        return
    nested = not set(package.folder.parents).isdisjoint(members)
    agents, claude = package.find("AGENTS.md"), package.find("CLAUDE.md")
    if nested and agents:
        message = f"{package.name} lies inside another package, whose AGENTS.md also applies"
        yield package.issue(codes.NESTED_AGENTS_MD, message, "AGENTS.md")
    if not nested and not agents:
        message = f"{package.name} has no AGENTS.md"
        yield package.issue(codes.MISSING_AGENTS_MD, message, "AGENTS.md")
    if not nested and not claude:
        message = f"{package.name} has no CLAUDE.md"
        yield package.issue(codes.MISSING_CLAUDE_SHIM, message, "CLAUDE.md")
    shim = package.read("CLAUDE.md") if claude != agents else None  # a link does the same job
    if shim is not None and shim.strip() not in ("@AGENTS.md", "@./AGENTS.md"):
        yield package.issue(codes.CLAUDE_NOT_SHIM, codes.CLAUDE_NOT_SHIM.meaning, "CLAUDE.md")
    if "files" in package.json:  # without the list, npm publishes everything
        yield from _publishing_issues(package, needs_docs=not nested)


def _publishing_issues(package: Package, needs_docs: bool) -> Iterator[Issue]:
    entries = [posixpath.normpath(entry.lstrip("/")) for entry in as_texts(package.json["files"])]
    for entry in entries:
        skipped = entry.partition("/")[0] in ("dist", "..") or _GLOB_SIGNS.search(entry)
        if not skipped and not os.path.lexists(package.folder / entry):
            message = f"`files` lists {entry}, which does not exist"
            yield package.issue(codes.FILES_ENTRY_MISSING, message, "package.json")
    if needs_docs and not package.json.get("private"):
        for doc, code in _PUBLISHED_DOCS.items():
            if not any(fnmatchcase(doc, entry.removeprefix("**/")) for entry in entries):
                yield package.issue(code, f"`files` does not list {doc}", "package.json")


def _artifact_issues(package: Package) -> Iterator[Issue]:
    if package.artifact is None or package.artifact_path is None:
        if "./smrt-knowledge.json" in package.export_keys:
            code = codes.MISSING_DOMAIN_KNOWLEDGE
            yield package.issue(code, code.meaning, "package.json")
        return
    manifest = as_text(package.artifact.get("sourceManifestPath")) or package.manifest_path
    sources = {"packageJson": "package.json", "agents": "AGENTS.md"}
    sources["manifest"] = manifest or "manifest.json"
    for key, recorded in as_object(package.artifact.get("sourceHashes")).items():
        kind, _, path = key.partition(":")
        name = path if kind in ("moduleDoc", "agentSurface") else sources.get(key)
        if not name or not as_text(recorded):
            continue
        if not package.find(name):
            message = f"it was made from {name}, which is gone"
            yield package.issue(codes.KNOWLEDGE_SOURCE_MISSING, message, package.artifact_path)
        elif recorded not in _hashes(package, key, name):
            message = f"{name} changed after smrt-knowledge.json was made"
            yield package.issue(codes.STALE_DOMAIN_KNOWLEDGE, message, package.artifact_path)


def _hashes(package: Package, key: str, name: str) -> set[str]:
    if key == "manifest":
        try:
            return {manifest_hash(package.read_json(name) or {})}
        except (OverflowError, RecursionError):  # no build writes such a file
            return set()
    return text_hashes(package.read(name) or "")


def _retired_names(package: Package) -> Iterator[Issue]:
    for doc in dict.fromkeys(["README.md", *package.docs]):
        text = package.read(doc) or ""
        for code, pattern in _RETIRED_NAMES.items():
            if found := pattern.search(text):
                line = text.count("\n", 0, found.start()) + 1
                yield package.issue(code, f"it mentions the retired name {found[0]}", doc, line)
