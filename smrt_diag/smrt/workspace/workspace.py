"""Finding a workspace's root and its member packages, within bounds and inside the root."""

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath

from smrt_diag.codes import Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.errors import DiagError, FileError
from smrt_diag.smrt.manifests.loader import PackageLoader
from smrt_diag.smrt.manifests.manifests import read_json
from smrt_diag.smrt.manifests.paths import confined, subfolders
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.system.textfiles import read_text

MAX_FOLDERS = 10_000
MAX_PACKAGES = 512
MAX_GLOBS = 1_000

_PNPM_FILE = "pnpm-workspace.yaml"
_FALLBACK = "fallback"
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class _LimitError(DiagError):
    code = codes.GLOB_EXPANSION_LIMIT


@dataclass(slots=True)
class Workspace:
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
    package = None
    for folder in (start, *start.parents):
        workspace = _declared(folder)
        if workspace.glob_source != _FALLBACK:
            _expand(workspace)
            if package is None or package in workspace.members:
                return workspace
            break
        if package is None and os.path.lexists(folder / "package.json"):
            package = folder
        if os.path.lexists(folder / ".git"):
            break
    return _expand(_declared(start))


def every_package(root: Path) -> Workspace:
    """Return all the packages under a folder, whether or not a workspace lists them."""
    found = _expand(Workspace(root, ["**", "!**/dist/**", "!**/build/**"]))
    limits = [one for one in found.diagnostics if one["code"] == _LimitError.code.name]
    return Workspace(root, members=found.members, diagnostics=limits)


def _declared(root: Path) -> Workspace:
    workspace = Workspace(root)
    for source, read in ((_PNPM_FILE, _pnpm_globs), ("package.json#workspaces", _npm_globs)):
        path = confined(root / source.partition("#")[0], root)
        try:
            globs = read(path) if path else None
        except DiagError as error:
            workspace.diagnostics.append(codes.UNREADABLE_PROJECT_FILE.diagnostic(str(error)))
            continue
        if isinstance(globs, list):
            workspace.globs = [glob for glob in globs if isinstance(glob, str)]
            workspace.glob_source = source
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
    return declaration.get("packages") if isinstance(declaration, dict) else declaration


class _Glob:
    """A pattern matched one folder at a time. A state is a set of positions in the pattern."""

    def __init__(self, pattern: str) -> None:
        self.segments = [part for part in pattern.split("/") if part not in ("", ".")]
        self.end = len(self.segments)
        self.start = self._skipping_globstars({0})

    def step(self, state: set[int], name: str) -> set[int]:
        following = set()
        for position in state - {self.end}:
            segment = self.segments[position]
            if name.startswith(".") and not segment.startswith("."):
                continue
            if segment == "**":
                following.add(position)
            elif fnmatchcase(name, segment):
                following.add(position + 1)
        return self._skipping_globstars(following)

    def matches(self, parts: tuple[str, ...]) -> bool:
        state = self.start
        for name in parts:
            state = self.step(state, name)
        return self.end in state

    def _skipping_globstars(self, state: set[int]) -> set[int]:
        for position, segment in enumerate(self.segments):
            if segment == "**" and position in state:
                state.add(position + 1)
        return state


def _expand(workspace: Workspace) -> Workspace:
    members: set[Path] = set()
    try:
        _walk(workspace, *_compile(workspace), members)
    except _LimitError as error:
        workspace.diagnostics.append(error.diagnostic())
    workspace.members = sorted(members - {workspace.root})
    return workspace


def _compile(workspace: Workspace) -> tuple[list[_Glob], list[_Glob]]:
    """Return the globs that include and those that exclude, and drop the unsafe ones."""
    included: list[_Glob] = []
    excluded: list[_Glob] = []
    written, workspace.globs = workspace.globs, []
    for number, glob in enumerate(written, 1):
        patterns = _alternatives(glob.strip().removeprefix("!").replace("\\", "/"))
        if any(PureWindowsPath(one).anchor or ".." in one.split("/") for one in patterns):
            message = f"glob {number} of {workspace.glob_source} is absolute or holds `..`"
            workspace.diagnostics.append(codes.UNSAFE_GLOB.diagnostic(message))
            continue
        workspace.globs.append(glob)
        (excluded if glob.strip().startswith("!") else included).extend(map(_Glob, patterns))
        _require_at_most(MAX_GLOBS, len(included) + len(excluded), "patterns")
    return included, excluded


def _alternatives(pattern: str) -> list[str]:
    """Spell out `{a,b}`."""
    patterns = [pattern]
    for current in patterns:
        if found := _BRACES.search(current):
            head, tail = current[: found.start()], current[found.end() :]
            patterns += [head + choice + tail for choice in found[1].split(",")]
            _require_at_most(MAX_GLOBS, len(patterns), "patterns")
    return [current for current in patterns if not _BRACES.search(current)]


def _walk(
    workspace: Workspace, included: list[_Glob], excluded: list[_Glob], members: set[Path]
) -> None:
    """Add the matching packages to `members`, breadth first, so that a limit cuts the deepest."""
    queue = [(workspace.root, [(glob, glob.start) for glob in included])]
    for folder, states in queue:
        for child in subfolders(folder):
            live = [(glob, now) for glob, state in states if (now := glob.step(state, child.name))]
            parts = child.relative_to(workspace.root).parts
            if not live or child.name == "node_modules":
                continue
            wanted = not any(glob.matches(parts) for glob in excluded)
            real = confined(child, workspace.root)
            if real is None:
                if wanted:
                    message = f"{'/'.join(parts)} is a link that leaves the workspace"
                    workspace.diagnostics.append(codes.GLOB_ROOT_ESCAPE.diagnostic(message))
                continue
            matched = any(glob.end in state for glob, state in live)
            if matched and wanted and os.path.lexists(real / "package.json"):
                _require_at_most(MAX_PACKAGES, len(members | {real}), "packages")
                members.add(real)
            # `**` follows no link, so a loop ends with the pattern.
            if child.is_symlink():
                live = [(glob, state) for glob, state in live if "**" not in glob.segments]
            if any(state != {glob.end} for glob, state in live):
                _require_at_most(MAX_FOLDERS, len(queue), "folders")
                queue.append((child, live))


def _require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise _LimitError(f"the workspace globs cover more than {limit} {what}; the rest is unread")
