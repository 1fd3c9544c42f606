"""One package of the workspace, or one that it installs: its package.json, docs and objects."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from smrt_diag.codes import Code, Diagnostic
from smrt_diag.errors import DiagError
from smrt_diag.smrt.manifests.boot import read_table_names
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX, dependency_names
from smrt_diag.smrt.manifests.paths import confined
from smrt_diag.smrt.manifests.reading import fill_manifest, read_json
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.scan.files import walk_files
from smrt_diag.smrt.signs import PROJECT_MANIFESTS
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.loose_json import as_object, as_text, present
from smrt_diag.smrt.workspace.models import Model, relationship_features
from smrt_diag.smrt.workspace.results import Issue, ObjectSource, PackageScope, Record
from smrt_diag.system.textfiles import display_path, read_text

if TYPE_CHECKING:
    from smrt_diag.smrt.scan.scanner import Scan

AGENT_DOC = "AGENTS.md"
CLAUDE_DOC = "CLAUDE.md"

# The general libraries on which the framework is built.
_SDK_NAMES = """ai cache documents email encryption files geo images jobs json logger messages ocr
    pdf projects repos secrets spider sql utils"""
SDK_PACKAGES = frozenset(f"@happyvertical/{name}" for name in _SDK_NAMES.split())
# The target of a Markdown link to a local .md file.
_DOC_LINK = re.compile(r"\]\(<?([^\s()<>#:]+\.md)[#>)\s]")


@dataclass(eq=False)
class Package:
    """A folder with a package.json. Its files are read when they are first needed.

    A file that cannot be read raises nothing: it counts as absent, and is added to `diagnostics`.
    In these methods, a `name` is a path inside the package, and a `path` starts at the root.
    """

    root: Path  # the workspace's
    folder: Path  # a real path
    directory: str  # how answers name the folder
    loader: PackageLoader
    installed_as: str | None = None  # its name in node_modules; None if it is authored here
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # What `load_objects` finds:
    models: list[Model] = field(default_factory=list)
    object_source: ObjectSource = "none"
    object_source_reason: str | None = None
    foreign_owners: set[str] = field(default_factory=set)  # packages whose objects were left out
    artifact: Json | None = None
    artifact_path: str | None = None

    @cached_property
    def json(self) -> Json:
        """The content of package.json."""
        return self.read_json("package.json") or {}

    @cached_property
    def name(self) -> str:
        if declared := self.installed_as or as_text(self.json.get("name")):
            return declared
        if self.manifest and self.manifest.package_name:
            return self.manifest.package_name
        return self.folder.name

    @property
    def short_name(self) -> str:
        """The name without its scope or the framework's prefix."""
        return self.name.removeprefix(FRAMEWORK_PREFIX).rpartition("/")[2]

    @property
    def kind(self) -> str:
        if self.name in SDK_PACKAGES:
            return "sdk"
        if self.installed_as or self.name.startswith(FRAMEWORK_PREFIX):
            return "smrt"
        return "workspace"

    @cached_property
    def dependencies(self) -> list[str]:
        return dependency_names(self.json)

    @property
    def export_keys(self) -> list[str]:
        return [key for key in as_object(self.json.get("exports")) if key.startswith(".")]

    @property
    def exports_artifact(self) -> bool:
        """Whether package.json promises a knowledge artifact."""
        return "./smrt-knowledge.json" in self.export_keys

    @cached_property
    def docs(self) -> list[str]:
        """The agent doc, then the Markdown files inside the package that it links."""
        for agent_doc in (AGENT_DOC, CLAUDE_DOC):
            if self.find(agent_doc):
                return list(dict.fromkeys([agent_doc, *self._linked_docs(agent_doc)]))
        return []

    def _linked_docs(self, doc: str) -> Iterator[str]:
        for target in _DOC_LINK.findall(self.read(doc) or ""):
            name = posixpath.normpath(unquote(target))
            leaves_package = name.startswith(("/", "../"))
            if not leaves_package and self.find(name):
                yield name

    @cached_property
    def manifest(self) -> Manifest | None:
        """The first usable manifest. Those before it become diagnostics."""
        for place in PROJECT_MANIFESTS:
            document = self.read_json(place)
            if document is None:
                continue
            label = self.path(place)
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
        """Where the manifest is, inside the package."""
        if self.manifest is None or self.manifest.path is None:
            return None
        return display_path(self.manifest.path, self.folder)

    @cached_property
    def scan(self) -> "Scan":
        """The classes that the source declares now, in the form of a manifest."""
        scanned = self.loader.scan(self.folder, self.needed)
        self.diagnostics += [self._with_path_from_root(found) for found in scanned.diagnostics]
        return scanned

    @cached_property
    def needed(self) -> list[Manifest]:
        """The manifests of the packages whose classes this one may extend or refer to."""
        installed = self.loader.needed(self.folder)
        own = self.manifest
        if own is None:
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
        """The table names that the package's config sets in place of the classes' own."""
        if self.installed_as:
            return {}
        try:
            return read_table_names(self.folder)
        except DiagError as error:
            self.diagnostics.append(error.diagnostic())
            return {}

    @cached_property
    def files(self) -> list[str]:
        """Every file but those of builds, dependencies and other packages."""
        return [display_path(file, self.folder) for file in walk_files(self.folder)]

    def table_finder(self, manifest: Manifest) -> Callable[[Json], str | None]:
        """Return a function that takes one of the manifest's entries and gives its table's name."""
        classes = ClassIndex([manifest], self.renamed_tables).objects.values()
        # An entry is a dict, which cannot be a key itself.
        tables = {id(found.entry): found.table_name for found in classes}

        def table_of(entry: Json) -> str | None:
            return tables.get(id(entry)) or entry.get("schema", {}).get("tableName")

        return table_of

    def path(self, name: str) -> str:
        """Turn a path inside the package into one from the workspace's root."""
        return posixpath.normpath(posixpath.join(self.directory, name))

    def inner_path(self, path: str) -> str:
        """Turn a path from the workspace's root into one inside the package."""
        return path if self.directory == "." else path.removeprefix(f"{self.directory}/")

    def find(self, name: str) -> Path | None:
        """Locate one of the package's files, unless a link takes it out of the project."""
        return confined(self.folder / name, self.folder, self.root)

    def read(self, name: str) -> str | None:
        """Return the text of one of the package's files, or None if it is absent or unreadable."""
        try:
            file = self.find(name)
            return read_text(file, self.path(name)) if file else None
        except DiagError as error:
            self.report_unreadable(name, error)
            return None

    def read_json(self, name: str) -> Json | None:
        """Return the object in a JSON file of the package, or None if absent or unreadable."""
        try:
            file = self.find(name)
            return read_json(file, self.path(name)) if file else None
        except DiagError as error:
            self.report_unreadable(name, error)
            return None

    def report_unreadable(self, name: str, reason: object) -> None:
        """Add a diagnostic for a file, once however often it is read."""
        diagnostic = codes.UNREADABLE_PROJECT_FILE.diagnostic(str(reason))
        diagnostic["filePath"] = self.path(name)
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)

    def _with_path_from_root(self, diagnostic: Diagnostic) -> Diagnostic:
        if "filePath" not in diagnostic:
            return diagnostic
        return diagnostic | {"filePath": self.path(diagnostic["filePath"])}

    def issue(self, code: Code, message: str, name: str, line: int | None = None) -> Issue:
        """Return an issue about one of the package's files."""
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
        if scope == "installed":
            return bool(self.installed_as)
        if scope in ("local", "package"):
            return not self.installed_as
        return True

    def record(self, *, complete: bool = False) -> Record:
        """Return the package as an answer shows it. `complete` adds whole models and more facts."""
        record = {
            "name": self.name,
            "version": as_text(self.json.get("version")),
            "kind": self.kind,
            "directory": self.directory,
            "objectSource": self.object_source,
            "objectSourceReason": self.object_source_reason,
            "docs": [self.path(doc) for doc in self.docs],
            "domainKnowledgePath": self.path(self.artifact_path) if self.artifact_path else None,
            "relationshipFeatures": relationship_features(self.models),
            "smrtDependencies": [
                name for name in self.dependencies if name.startswith(FRAMEWORK_PREFIX)
            ],
            "sdkDependencies": [name for name in self.dependencies if name in SDK_PACKAGES],
            "exportKeys": self.export_keys,
            "objectCount": len(self.models),
            "objects": [model.record() if complete else model.label for model in self.models],
            "mcpToolCount": sum(len(model.mcp_operations) for model in self.models),
        }
        if complete:
            record |= self._further_facts()
        result: Record = present(record)
        return result

    def _further_facts(self) -> Record:
        return {
            "relativeDirectory": self.directory,
            "isWorkspaceRoot": self.folder == self.root,
            "isPrivate": bool(self.json.get("private")),
            "isInstalledDependency": bool(self.installed_as),
            "hasAgentsMd": bool(self.find(AGENT_DOC)),
            "hasClaudeMd": bool(self.find(CLAUDE_DOC)),
            "hasDomainKnowledge": self.artifact is not None,
            "manifestPath": self.path(self.manifest_path) if self.manifest_path else None,
            "mcpTools": [
                {"name": name, "sourceObject": model.qualified_name, "operation": operation}
                for model in self.models
                for name, operation in zip(model.mcp_tools, model.mcp_operations, strict=True)
            ],
        }
