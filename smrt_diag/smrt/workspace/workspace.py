"""Finding a workspace's root and its member packages, within bounds and inside the root."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from smrt_diag.codes import Diagnostic
from smrt_diag.errors import DiagError, FileError
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.paths import confined, subfolders
from smrt_diag.smrt.manifests.reading import read_json
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.globs import Glob, Positions
from smrt_diag.smrt.workspace.loose_json import as_texts
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.system.textfiles import read_text

MAX_FOLDERS = 10_000
MAX_PACKAGES = 512
MAX_GLOBS = 1_000

_PNPM_FILE = "pnpm-workspace.yaml"
_FALLBACK = "fallback"  # the `glob_source` of a folder that declares no workspace
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class _LimitError(DiagError):
    code = codes.GLOB_EXPANSION_LIMIT


@dataclass(slots=True)
class Workspace:
    """A root folder, the globs that say where its packages are, and the folders they match."""

    root: Path  # a real path, as are the members'
    globs: list[str] = field(default_factory=lambda: ["packages/*"])
    glob_source: str = _FALLBACK
    members: list[Path] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def packages(self, loader: PackageLoader) -> list[Package]:
        """The root's own package, then the members."""
        return [
            Package(self.root, folder, folder.relative_to(self.root).as_posix(), loader)
            for folder in (self.root, *self.members)
        ]


def find_workspace(start: Path) -> Workspace:
    """Return the nearest workspace that `start` belongs to, else `start` on its own."""
    start = start.resolve()
    nearest_package = None
    for folder in (start, *start.parents):
        workspace = _read_declaration(folder)
        if workspace.glob_source != _FALLBACK:
            _find_members(workspace)
            if nearest_package is None or nearest_package in workspace.members:
                return workspace
            break  # `start` is in a package that this workspace does not list
        if nearest_package is None and os.path.lexists(folder / "package.json"):
            nearest_package = folder
        if os.path.lexists(folder / ".git"):
            break  # what lies above a repository is another project
    workspace = _read_declaration(start)
    _find_members(workspace)
    return workspace


def every_package(root: Path) -> Workspace:
    """Return all the packages under a folder, whether or not a workspace lists them."""
    search = Workspace(root, globs=["**", "!**/dist/**", "!**/build/**"])
    _find_members(search)
    # The globs are ours, so of their problems only a limit that was reached concerns the user.
    limits = [found for found in search.diagnostics if found["code"] == _LimitError.code.name]
    return Workspace(root, members=search.members, diagnostics=limits)


def _read_declaration(root: Path) -> Workspace:
    """Return a workspace with the globs that a folder declares, and no members yet."""
    workspace = Workspace(root)
    declarations = [
        (_PNPM_FILE, _PNPM_FILE, _pnpm_globs),
        ("package.json", "package.json#workspaces", _npm_globs),
    ]
    for file_name, glob_source, read_globs in declarations:
        path = confined(root / file_name, root)
        if path is None:
            continue
        try:
            globs = read_globs(path)
        except DiagError as error:
            workspace.diagnostics.append(codes.UNREADABLE_PROJECT_FILE.diagnostic(str(error)))
            continue
        if isinstance(globs, list):
            workspace.globs = as_texts(globs)
            workspace.glob_source = glob_source
            break
    return workspace


def _pnpm_globs(path: Path) -> object:
    import yaml

    try:
        return _packages_of(yaml.safe_load(read_text(path, _PNPM_FILE)))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{_PNPM_FILE}:{mark.line + 1}" if mark else _PNPM_FILE
        raise FileError(f"{where} is not valid YAML") from None


def _npm_globs(path: Path) -> object:
    return _packages_of(read_json(path, "package.json").get("workspaces"))


def _packages_of(declaration: object) -> object:
    """Return the globs of a declaration, which is `{packages: [...]}` or the list itself."""
    return declaration.get("packages") if isinstance(declaration, dict) else declaration


def _find_members(workspace: Workspace) -> None:
    """Set a workspace's members from its globs. At a limit, keep those found so far."""
    members: set[Path] = set()
    try:
        included, excluded = _compile_globs(workspace)
        for folder in _package_folders(workspace, included, excluded):
            if folder not in members:
                _require_at_most(MAX_PACKAGES, len(members) + 1, "packages")
                members.add(folder)
    except _LimitError as error:
        workspace.diagnostics.append(error.diagnostic())
    workspace.members = sorted(members - {workspace.root})


def _compile_globs(workspace: Workspace) -> tuple[list[Glob], list[Glob]]:
    """Return the globs that include and those that exclude.

    One that could leave the root is reported, and taken out of `workspace.globs`.
    """
    included: list[Glob] = []
    excluded: list[Glob] = []
    declared = workspace.globs
    workspace.globs = []
    for number, written in enumerate(declared, 1):
        text = written.strip().replace("\\", "/")
        patterns = _expand_braces(text.removeprefix("!"))
        if any(_may_leave_root(pattern) for pattern in patterns):
            message = f"glob {number} of {workspace.glob_source} is absolute or holds `..`"
            workspace.diagnostics.append(codes.UNSAFE_GLOB.diagnostic(message))
            continue
        workspace.globs.append(written)
        globs = [Glob(pattern) for pattern in patterns]
        if text.startswith("!"):
            excluded += globs
        else:
            included += globs
        _require_at_most(MAX_GLOBS, len(included) + len(excluded), "patterns")
    return included, excluded


def _may_leave_root(pattern: str) -> bool:
    is_absolute = bool(PureWindowsPath(pattern).anchor)  # this knows both "/x" and "C:/x"
    return is_absolute or ".." in pattern.split("/")


def _expand_braces(pattern: str) -> list[str]:
    """Return the patterns that one with braces stands for: `{a,b}/*` gives `a/*` and `b/*`."""
    expanded = []
    pending = deque([pattern])
    made = 1
    while pending:
        current = pending.popleft()
        braces = _BRACES.search(current)
        if braces is None:
            expanded.append(current)
            continue
        choices = braces[1].split(",")
        made += len(choices)
        _require_at_most(MAX_GLOBS, made, "patterns")
        head, tail = current[: braces.start()], current[braces.end() :]
        pending.extend(head + choice + tail for choice in choices)
    return expanded


def _package_folders(
    workspace: Workspace, included: list[Glob], excluded: list[Glob]
) -> Iterator[Path]:
    """Yield the real path of each package that the globs select.

    The walk is breadth first, so that a limit cuts the deepest. With each folder, it keeps the
    globs that may still match below it, and how far each has got.
    """
    pending = deque([(workspace.root, {glob: glob.start for glob in included})])
    queued = 1
    while pending:
        parent, parent_progress = pending.popleft()
        for folder in subfolders(parent):
            progress = _enter(parent_progress, folder.name)
            if not progress or folder.name == "node_modules":
                continue
            parts = folder.relative_to(workspace.root).parts
            is_excluded = any(glob.matches(parts) for glob in excluded)
            real_folder = confined(folder, workspace.root)
            if real_folder is None:
                if not is_excluded:
                    message = f"{'/'.join(parts)} is a link that leaves the workspace"
                    workspace.diagnostics.append(codes.GLOB_ROOT_ESCAPE.diagnostic(message))
                continue

            is_included = any(glob.is_match(positions) for glob, positions in progress.items())
            if is_included and not is_excluded and os.path.lexists(real_folder / "package.json"):
                yield real_folder

            if folder.is_symlink():
                # `**` follows no link, so a loop of links ends with the pattern.
                progress = {glob: progress[glob] for glob in progress if not glob.is_recursive}
            if any(glob.can_match_deeper(positions) for glob, positions in progress.items()):
                _require_at_most(MAX_FOLDERS, queued, "folders")
                queued += 1
                pending.append((folder, progress))


def _enter(progress: dict[Glob, Positions], name: str) -> dict[Glob, Positions]:
    """Advance each glob by one folder, and drop those that can no longer match."""
    advanced = {}
    for glob, positions in progress.items():
        if following := glob.step(positions, name):
            advanced[glob] = following
    return advanced


def _require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise _LimitError(f"the workspace globs cover more than {limit} {what}; the rest is unread")
