"""The one index of a project: its packages, where their objects come from, and what went unseen."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from smrt_diag.codes import Code, Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.connection.provenance import STATIC
from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.naming import locale_key
from smrt_diag.smrt.manifests.packages import FRAMEWORK_PREFIX, PROJECT_MANIFESTS
from smrt_diag.smrt.manifests.paths import real_path
from smrt_diag.smrt.workspace.git import Changes, GitError, Repository
from smrt_diag.smrt.workspace.objects import ARTIFACT_PLACES, load_objects
from smrt_diag.smrt.workspace.package import SDK_PACKAGES, Package
from smrt_diag.smrt.workspace.results import Coverage, CoverageGap, Knowledge, PackageScope
from smrt_diag.smrt.workspace.workspace import find_workspace
from smrt_diag.text.wording import listed


class WorkspaceIndex:
    """Built afresh for each call, so it is never out of date."""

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
            [*self.authored, *self._installed()], key=lambda package: locale_key(package.name)
        )

    def _installed(self) -> Iterator[Package]:
        names = {package.name for package in self.authored}
        folders = {package.folder for package in self.authored}
        for owner in self.authored:
            for name, found in self._loader.visible(owner.folder).items():
                is_vendors = name.startswith(FRAMEWORK_PREFIX) or name in SDK_PACKAGES
                if name in names or not (is_vendors or found.manifest_paths):
                    continue
                names.add(name)
                folder = real_path(found.folder)
                inside = found.folder.is_relative_to(self.root)
                place = (
                    found.folder.relative_to(self.root) if inside else Path("node_modules", name)
                )
                package = Package(self.root, folder, place.as_posix(), self._loader, name)
                if folder not in folders:
                    package.manifest = self._loader.manifest(found)
                    load_objects(package)
                    if is_vendors or package.models:
                        yield package

    def select(self, scope: PackageScope = "project", query: str | None = None) -> list[Package]:
        """Filter by scope, and by a part of the name or by the folder's name, ignoring case."""
        packages = [package for package in self.packages if package.in_scope(scope)]
        if not (wanted := (query or "").strip().lower()):
            return packages
        matches = [p for p in packages if wanted in p.name.lower() or wanted in _nicknames(p)]
        if not matches:
            names = listed([package.name for package in packages]) or "none"
            raise ArgumentError(f"package: nothing matches {query!r}; in scope: {names}")
        return matches

    def find(self, query: str) -> Package:
        """Return the one package that a query means."""
        wanted, matches = query.strip().lower(), self.select("project", query)
        nicknamed = [package for package in matches if wanted in _nicknames(package)]
        best = (
            [package for package in matches if package.name.lower() == wanted]
            or [package for package in nicknamed if not package.installed_as]
            or nicknamed
            or matches
        )
        if len(best) > 1:
            names = listed([package.name for package in best])
            raise ArgumentError(f"package: {query!r} could mean {names}")
        return best[0]

    def owner(self, file: str) -> Package:
        """Return the innermost package that holds a file; the root holds the rest."""
        folders = map(str, PurePosixPath(file).parents)
        return next(filter(None, map(self._by_directory.get, folders)), self.authored[0])

    def relative_file(self, written: str) -> str:
        """Return a caller's path, absolute or in Windows' spelling too, as one from the root."""
        given = written.strip().replace("\\", "/")
        places = [os.path.normpath(folder / given) for folder in (self.root, self.start)]
        path = Path(next(filter(os.path.lexists, places), places[0]))
        if not path.is_relative_to(self.root):
            path = real_path(path.parent) / path.name
        if not path.is_relative_to(self.root):
            raise ArgumentError(f"changedFiles: {path.name} is outside the project")
        return path.relative_to(self.root).as_posix()

    def changes(self, base: str = "HEAD") -> Changes | None:
        """Ask git what changed. If it cannot say, that becomes one of the diagnostics."""
        try:
            return self.repository.changes(base)
        except GitError as error:
            self._git_problems.append(error.diagnostic())
            return None

    def stored_texts(self, commit: str, files: set[str]) -> dict[str, str] | None:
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
        """Call this last: reading a package's files may add diagnostics."""
        return {"provenance": STATIC, "coverage": self.coverage, "diagnostics": self.diagnostics}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        found = [
            *self.workspace.diagnostics,
            *self._loader.problems.diagnostics,
            *self._git_problems,
            *self._missing_objects(),
            *(problem for package in self.packages for problem in package.diagnostics),
            *self._foreign_objects(),
            *self._duplicate_objects(),
        ]
        return list({(problem["code"], problem["message"]): problem for problem in found}.values())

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
            "packagesWithoutObjects": [_gap(p) for p in self.authored if not p.models],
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
            yield _problem(codes.NO_OBJECTS, message) | {"checkedPaths": _checked(self.authored[0])}

    def _foreign_objects(self) -> Iterator[Diagnostic]:
        # An app's manifest repeats its dependencies' objects, which is no fault.
        known = {package.name for package in self.packages}
        for package in self.authored:
            unknown = package.foreign_owners - known
            if package.foreign_owners and package.object_source in ("scanner", "none"):
                code, owners = codes.FOREIGN_OBJECTS, package.foreign_owners
            else:
                code, owners = codes.PARTLY_FOREIGN_OBJECTS, unknown
            if owners:
                message = f"{package.name}: left out the objects of {listed(sorted(owners))}"
                yield _problem(code, message) | {"packageName": package.name}

    def _duplicate_objects(self) -> Iterator[Diagnostic]:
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
            yield _problem(codes.DUPLICATE_OBJECT, f"declared twice: {listed(repeated, 5)}")


def _nicknames(package: Package) -> tuple[str, ...]:
    return package.short_name.lower(), package.folder.name.lower(), package.directory.lower()


def _problem(code: Code, message: str) -> Diagnostic:
    return code.diagnostic(message) | {"remedy": code.next_step}


def _checked(package: Package) -> list[str]:
    return [package.path(place) for place in (*ARTIFACT_PLACES, *PROJECT_MANIFESTS)]


def _gap(package: Package) -> CoverageGap:
    return {
        "name": package.name,
        "reason": package.object_source_reason or "",
        "checkedPaths": _checked(package),
        "remedy": "See the diagnostics." if package.diagnostics else "None, if it has no models.",
    }


Index = WorkspaceIndex
