"""The one index of a project: its packages, where their objects come from, and what went unseen."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from smrt_diag.codes import Code, Diagnostic
from smrt_diag.connection.provenance import STATIC
from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.naming import locale_key
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX
from smrt_diag.smrt.manifests.paths import real_path
from smrt_diag.smrt.signs import PROJECT_MANIFESTS
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.git import ChangedFiles, GitError, Repository
from smrt_diag.smrt.workspace.objects import ARTIFACT_PLACES, load_objects
from smrt_diag.smrt.workspace.package import SDK_PACKAGES, Package
from smrt_diag.smrt.workspace.results import Coverage, CoverageGap, Knowledge, PackageScope
from smrt_diag.smrt.workspace.workspace import find_workspace
from smrt_diag.text.wording import listed

_DUPLICATES_SHOWN = 5


class WorkspaceIndex:
    """The packages of the workspace that a folder belongs to, each with its models loaded.

    `authored` holds the workspace's own packages, the root's first. `packages` adds the installed
    ones, and is sorted by name. An index is built afresh for each call, so it is never out of date.
    """

    def __init__(self, start: Path) -> None:
        self.start = start
        self.workspace = find_workspace(start)
        self.root = self.workspace.root
        self._loader = PackageLoader()
        self.authored = self.workspace.packages(self._loader)
        self._by_directory = {package.directory: package for package in self.authored}
        self._git_problems: list[Diagnostic] = []
        for package in self.authored:
            load_objects(package)
        self.packages = sorted(
            [*self.authored, *self._installed_packages()],
            key=lambda package: locale_key(package.name),
        )

    def _installed_packages(self) -> Iterator[Package]:
        """Yield the dependencies that are the framework's or the SDK's, or that have models."""
        seen_names = {package.name for package in self.authored}
        authored_folders = {package.folder for package in self.authored}
        for dependent in self.authored:
            for name, installed in self._loader.visible(dependent.folder).items():
                is_official = name.startswith(FRAMEWORK_PREFIX) or name in SDK_PACKAGES
                if name in seen_names or not (is_official or installed.manifest_paths):
                    continue
                seen_names.add(name)
                folder = real_path(installed.folder)
                if folder in authored_folders:  # a link to a member, under another name
                    continue
                directory = self._installed_directory(name, installed.folder)
                package = Package(self.root, folder, directory, self._loader, installed_as=name)
                package.manifest = self._loader.manifest(installed)
                load_objects(package)
                if is_official or package.models:
                    yield package

    def _installed_directory(self, name: str, folder: Path) -> str:
        """Return how answers name a dependency's folder, which may lie above the root."""
        if folder.is_relative_to(self.root):
            return folder.relative_to(self.root).as_posix()
        return Path("node_modules", name).as_posix()

    def select(self, scope: PackageScope = "project", query: str | None = None) -> list[Package]:
        """Return the packages in a scope whose name holds `query`, or whose folder it names.

        Case is ignored. Raises `ArgumentError` if there is a query and nothing matches it.
        """
        packages = [package for package in self.packages if package.in_scope(scope)]
        wanted = (query or "").strip().lower()
        if not wanted:
            return packages
        matches = [
            package
            for package in packages
            if wanted in package.name.lower() or wanted in _nicknames(package)
        ]
        if not matches:
            names = listed([package.name for package in packages]) or "none"
            raise ArgumentError(f"package: nothing matches {query!r}; in scope: {names}")
        return matches

    def find(self, query: str) -> Package:
        """Return the one package that a query means, or raise `ArgumentError`."""
        wanted = query.strip().lower()
        matches = self.select("project", query)
        by_full_name = [package for package in matches if package.name.lower() == wanted]
        by_nickname = [package for package in matches if wanted in _nicknames(package)]
        authored_by_nickname = [package for package in by_nickname if not package.installed_as]
        best = by_full_name or authored_by_nickname or by_nickname or matches
        if len(best) > 1:
            names = listed([package.name for package in best])
            raise ArgumentError(f"package: {query!r} could mean {names}")
        return best[0]

    def owner(self, file: str) -> Package:
        """Return the innermost package that holds a file; the root holds the rest."""
        for folder in PurePosixPath(file).parents:
            if package := self._by_directory.get(str(folder)):
                return package
        return self.authored[0]

    def relative_file(self, written: str) -> str:
        """Return a caller's path as one from the root, or raise `ArgumentError` if it is outside.

        It may be absolute, or in Windows' spelling. A relative path starts at the root, unless it
        exists only from the folder that the caller named.
        """
        given = written.strip().replace("\\", "/")
        path = Path(os.path.normpath(self.root / given))
        from_start = Path(os.path.normpath(self.start / given))
        if not os.path.lexists(path) and os.path.lexists(from_start):
            path = from_start
        if not path.is_relative_to(self.root):
            # The root is a real path, and the caller may have reached it through a link.
            path = real_path(path.parent) / path.name
        if not path.is_relative_to(self.root):
            raise ArgumentError(f"changedFiles: {path.name} is outside the project")
        return path.relative_to(self.root).as_posix()

    def changes(self, base: str = "HEAD") -> ChangedFiles | None:
        """Ask git what changed. If it cannot say, that becomes one of the diagnostics."""
        try:
            return self.repository.changes(base)
        except GitError as error:
            self._git_problems.append(error.diagnostic())
            return None

    def stored_texts(self, commit: str, files: set[str]) -> dict[str, str] | None:
        """Return the files' text in a commit. If git cannot say, that becomes a diagnostic."""
        try:
            stored = self.repository.read(commit, files)
        except GitError as error:
            self._git_problems.append(error.diagnostic())
            return None
        return {name: content.decode("utf-8-sig", "replace") for name, content in stored.items()}

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.root)

    def knowledge(self) -> Knowledge:
        """Return the keys that say how much of the project was seen.

        Call this last: reading a package's files may add diagnostics.
        """
        return {"provenance": STATIC, "coverage": self.coverage, "diagnostics": self.diagnostics}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """What has gone wrong so far, each problem once."""
        found = [
            *self.workspace.diagnostics,
            *self._loader.problems.diagnostics,
            *self._git_problems,
            *self._missing_objects(),
            *(problem for package in self.packages for problem in package.diagnostics),
            *self._foreign_objects(),
            *self._duplicate_objects(),
        ]
        distinct = {(problem["code"], problem["message"]): problem for problem in found}
        return list(distinct.values())

    @property
    def coverage(self) -> Coverage:
        return {
            "workspaceGlobs": self.workspace.globs,
            "workspaceGlobSource": self.workspace.glob_source,
            "packageDirs": list(self._by_directory),
            "packagesWithObjects": [
                f"{package.name} ({len(package.models)}, {package.object_source})"
                for package in self.authored
                if package.models
            ],
            "packagesWithoutObjects": [
                _coverage_gap(package) for package in self.authored if not package.models
            ],
        }

    def _missing_objects(self) -> Iterator[Diagnostic]:
        if any(package.models for package in self.authored):
            return
        installed = sum(len(package.models) for package in self.packages)
        folders = listed(list(self._by_directory))
        message = f"no object was found in these package folders: {folders}"
        if installed:
            yield _problem(codes.NO_AUTHORED_OBJECTS, f"{message}; {installed} are installed")
        else:
            checked = _checked_paths(self.authored[0])
            yield _problem(codes.NO_OBJECTS, message) | {"checkedPaths": checked}

    def _foreign_objects(self) -> Iterator[Diagnostic]:
        """Report the objects that were left out because they belong to another package."""
        known_names = {package.name for package in self.packages}
        for package in self.authored:
            if package.object_source in ("scanner", "none"):
                # Its manifest or artifact, if it has one, held nothing of its own.
                code = codes.FOREIGN_OBJECTS
                owners = package.foreign_owners
            else:
                # An app's manifest repeats its dependencies' objects, which is no fault.
                code = codes.PARTLY_FOREIGN_OBJECTS
                owners = package.foreign_owners - known_names
            if owners:
                message = f"{package.name}: left out the objects of {listed(sorted(owners))}"
                yield _problem(code, message) | {"packageName": package.name}

    def _duplicate_objects(self) -> Iterator[Diagnostic]:
        """Report the classes that several packages declare on the same table."""
        owners = defaultdict(set)
        for package in self.packages:
            for model in package.models:
                owners[model.name, model.table].add(package.name)
        repeated = [
            f"{name} on {table} ({' and '.join(sorted(names))})"
            for (name, table), names in owners.items()
            if table and len(names) > 1
        ]
        if repeated:
            message = f"declared twice: {listed(repeated, _DUPLICATES_SHOWN)}"
            yield _problem(codes.DUPLICATE_OBJECT, message)


def _nicknames(package: Package) -> tuple[str, ...]:
    """Return the other names by which a caller may mean a package, in lower case."""
    return package.short_name.lower(), package.folder.name.lower(), package.directory.lower()


def _problem(code: Code, message: str) -> Diagnostic:
    return code.diagnostic(message) | {"remedy": code.next_step}


def _checked_paths(package: Package) -> list[str]:
    """Return the places in which a package's artifact and manifest were looked for."""
    return [package.path(place) for place in (*ARTIFACT_PLACES, *PROJECT_MANIFESTS)]


def _coverage_gap(package: Package) -> CoverageGap:
    return {
        "name": package.name,
        "reason": package.object_source_reason or "",
        "checkedPaths": _checked_paths(package),
        "remedy": "See the diagnostics." if package.diagnostics else "None, if it has no models.",
    }
