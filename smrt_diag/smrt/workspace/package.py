"""One package of the workspace, or one that it installs: its package.json, docs and objects."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from smrt_diag.codes import Code, Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.errors import DiagError
from smrt_diag.smrt.manifests.boot import read_table_names
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.manifests import fill_manifest, read_json
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX, PROJECT_MANIFESTS, dependency_names
from smrt_diag.smrt.manifests.paths import confined
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.scan.files import walk_files
from smrt_diag.smrt.workspace.loose_json import as_object, as_text, present
from smrt_diag.smrt.workspace.models import Model, relationship_features
from smrt_diag.smrt.workspace.results import Issue, ObjectSource, PackageScope, Record
from smrt_diag.system.textfiles import display_path, read_text

if TYPE_CHECKING:
    from smrt_diag.smrt.scan.scanner import Scan

_SDK_NAMES = """ai cache documents email encryption files geo images jobs json logger messages ocr
    pdf projects repos secrets spider sql utils"""
SDK_PACKAGES = frozenset(f"@happyvertical/{name}" for name in _SDK_NAMES.split())
_DOC_LINK = re.compile(r"\]\(<?([^\s()<>#:]+\.md)[#>)\s]")


@dataclass(eq=False)
class Package:
    root: Path  # the workspace's
    folder: Path  # a real path
    directory: str  # how answers name the folder
    loader: PackageLoader
    installed_as: str | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # What `load_objects` finds:
    models: list[Model] = field(default_factory=list)
    object_source: ObjectSource = "none"
    object_source_reason: str | None = None
    foreign_owners: set[str] = field(default_factory=set)
    artifact: Json | None = None
    artifact_path: str | None = None

    @cached_property
    def json(self) -> Json:
        return self.read_json("package.json") or {}

    @cached_property
    def name(self) -> str:
        declared = self.installed_as or as_text(self.json.get("name"))
        return declared or (self.manifest and self.manifest.package_name) or self.folder.name

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(FRAMEWORK_PREFIX).rpartition("/")[2]

    @property
    def kind(self) -> str:
        if self.name in SDK_PACKAGES:
            return "sdk"
        return (
            "smrt" if self.installed_as or self.name.startswith(FRAMEWORK_PREFIX) else "workspace"
        )

    @cached_property
    def dependencies(self) -> list[str]:
        return dependency_names(self.json)

    @property
    def export_keys(self) -> list[str]:
        return [key for key in as_object(self.json.get("exports")) if key.startswith(".")]

    @cached_property
    def docs(self) -> list[str]:
        """The agent doc, then the Markdown files inside the package that it links."""
        main = next((name for name in ("AGENTS.md", "CLAUDE.md") if self.find(name)), None)
        if main is None:
            return []
        links = (posixpath.normpath(unquote(to)) for to in _DOC_LINK.findall(self.read(main) or ""))
        inside = [link for link in links if not link.startswith(("/", "../")) and self.find(link)]
        return list(dict.fromkeys([main, *inside]))

    @cached_property
    def manifest(self) -> Manifest | None:
        """The first usable manifest. Those before it become diagnostics."""
        for place in PROJECT_MANIFESTS:
            document, label = self.read_json(place), self.path(place)
            if document is None:
                continue
            if "objects" not in document:
                self.diagnostics.append(codes.NOT_A_MANIFEST.diagnostic(f"{label} has no objects"))
                continue
            try:
                manifest = fill_manifest(Manifest("project", self.folder / place, label), document)
            except DiagError as error:
                self.report_unreadable(place, error)
                continue
            manifest.package_name = manifest.package_name or as_text(self.json.get("name"))
            self.diagnostics += manifest.diagnostics
            return manifest
        return None

    @property
    def manifest_path(self) -> str | None:
        path = self.manifest and self.manifest.path
        return display_path(path, self.folder) if path else None

    @cached_property
    def scan(self) -> "Scan":
        scanned = self.loader.scan(self.folder, self.needed)
        self.diagnostics += map(self._located, scanned.diagnostics)
        return scanned

    @cached_property
    def needed(self) -> list[Manifest]:
        """The manifests of the packages whose classes this one may extend or refer to."""
        installed = self.loader.needed(self.folder)
        if (own := self.manifest) is None:
            return installed
        # An app's manifest repeats its dependencies' classes, which serve when none is installed.
        repeated = {
            key: entry
            for key, entry in own.entries.items()
            if entry.get("packageName", own.package_name) not in (own.package_name, self.name)
        }
        return [*installed, Manifest("dependency", own.path, own.label, entries=repeated)]

    @cached_property
    def renamed_tables(self) -> dict[str, str]:
        try:
            return {} if self.installed_as else read_table_names(self.folder)
        except DiagError as error:
            self.diagnostics.append(error.diagnostic())
            return {}

    @cached_property
    def files(self) -> list[str]:
        """Every file but those of builds, dependencies and other packages."""
        return [display_path(file, self.folder) for file in walk_files(self.folder)]

    def tables(self, manifest: Manifest) -> Callable[[Json], str | None]:
        """Return what gives the table of each of a manifest's entries."""
        classes = ClassIndex([manifest], self.renamed_tables).objects.values()
        tables = {id(found.entry): found.table_name for found in classes}
        return lambda entry: tables.get(id(entry)) or entry.get("schema", {}).get("tableName")

    def path(self, name: str) -> str:
        """Turn a path inside the package into one from the workspace's root."""
        return posixpath.normpath(posixpath.join(self.directory, name))

    def inner_path(self, path: str) -> str:
        return path if self.directory == "." else path.removeprefix(f"{self.directory}/")

    def find(self, name: str) -> Path | None:
        """Locate one of the package's files, unless a link takes it out of the project."""
        return confined(self.folder / name, self.folder, self.root)

    def read(self, name: str) -> str | None:
        try:
            return read_text(file, self.path(name)) if (file := self.find(name)) else None
        except DiagError as error:
            self.report_unreadable(name, error)
            return None

    def read_json(self, name: str) -> Json | None:
        try:
            return read_json(file, self.path(name)) if (file := self.find(name)) else None
        except DiagError as error:
            self.report_unreadable(name, error)
            return None

    def report_unreadable(self, name: str, reason: object) -> None:
        diagnostic = codes.UNREADABLE_PROJECT_FILE.diagnostic(str(reason))
        diagnostic["filePath"] = self.path(name)
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)

    def _located(self, diagnostic: Diagnostic) -> Diagnostic:
        if "filePath" not in diagnostic:
            return diagnostic
        return diagnostic | {"filePath": self.path(diagnostic["filePath"])}

    def issue(self, code: Code, message: str, name: str, line: int | None = None) -> Issue:
        issue: Issue = present(
            {
                **code.diagnostic(message),
                "remedy": code.next_step,
                "file": self.path(name),
                "line": line,
                "packageName": self.name,
            }
        )
        return issue

    def in_scope(self, scope: PackageScope) -> bool:
        if scope == "sdk":
            return self.kind == "sdk"
        return scope == "project" or (scope == "installed") == bool(self.installed_as)

    def record(self, *, complete: bool = False) -> Record:
        record = {
            "name": self.name,
            "version": as_text(self.json.get("version")),
            "kind": self.kind,
            "directory": self.directory,
            "objectSource": self.object_source,
            "objectSourceReason": self.object_source_reason,
            "docs": list(map(self.path, self.docs)),
            "domainKnowledgePath": self.artifact_path and self.path(self.artifact_path),
            "relationshipFeatures": relationship_features(self.models),
            "smrtDependencies": [n for n in self.dependencies if n.startswith(FRAMEWORK_PREFIX)],
            "sdkDependencies": [n for n in self.dependencies if n in SDK_PACKAGES],
            "exportKeys": self.export_keys,
            "objectCount": len(self.models),
            "objects": [model.record() if complete else model.label for model in self.models],
            "mcpToolCount": sum(len(model.mcp_operations) for model in self.models),
        }
        result: Record = present(record | (self._further_facts() if complete else {}))
        return result

    def _further_facts(self) -> Record:
        return {
            "relativeDirectory": self.directory,
            "isWorkspaceRoot": self.folder == self.root,
            "isPrivate": bool(self.json.get("private")),
            "isInstalledDependency": bool(self.installed_as),
            "hasAgentsMd": bool(self.find("AGENTS.md")),
            "hasClaudeMd": bool(self.find("CLAUDE.md")),
            "hasDomainKnowledge": self.artifact is not None,
            "manifestPath": self.manifest_path and self.path(self.manifest_path),
            "mcpTools": [
                {"name": name, "sourceObject": model.qualified_name, "operation": operation}
                for model in self.models
                for name, operation in zip(model.mcp_tools, model.mcp_operations, strict=True)
            ],
        }
