"""Asking git what changed, without letting a repository run code or be written to.

`git diff` is never called: it rewrites the index even when told to take no optional locks.
"""

import io
import os
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from smrt_diag.codes import project as codes
from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.system.cancel import interruptible

_TIMEOUT_SECONDS = 30
_USERS_OWN_VARIABLES = (
    "GIT_CEILING_DIRECTORIES",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
)
_EMPTY = "SMRT_DIAG_EMPTY"
_ENVIRONMENT = {
    _EMPTY: "",
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone fetches missing objects through a command that its own config names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "LC_ALL": "C",
}
_NAMES_ONLY = ("-z", "--no-renames", "--ignore-submodules=all")
_PROJECT_FILES = ("--", ".", ":(exclude,glob)**/node_modules/**")


class GitError(DiagError):
    code = codes.GIT_UNAVAILABLE


class Changes(NamedTuple):
    files: list[str]  # relative to the project root
    commit: str | None  # what they differ from; None before the first commit


class Repository:
    """The git work tree around a project. Raises `GitError` if there is none."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.overrides = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
        self.prefix = self._text("rev-parse", "--show-prefix").removesuffix("\n")
        # `status` passes files through their clean filter, and no option turns filters off.
        # Unlike `-c`, `--config-env` can name a filter that has "=" in its name.
        for key in self._text("config", "--list", "--name-only", "-z").split("\0"):
            if key.startswith("filter."):
                self.overrides.append(f"--config-env={key}={_EMPTY}")

    def changes(self, base: str = "HEAD") -> Changes:
        """List staged, unstaged and untracked files, and those committed since `base` forked."""
        status = ("status", "--porcelain", "--untracked-files=all")
        names = [entry[3:] for entry in self._names(*status, *_NAMES_ONLY, *_PROJECT_FILES)]
        commit = self._commit(base)
        if base != "HEAD":
            if commit is None:
                raise ArgumentError(f"base: git knows no commit named {base!r}")
            commit = self._fork_point(commit)
            compare = ("diff-tree", "-r", "--name-only", *_NAMES_ONLY, commit, "HEAD")
            names += self._names(*compare, *_PROJECT_FILES)
        return Changes(sorted({name.removeprefix(self.prefix) for name in names}), commit)

    def read(self, commit: str, files: Collection[str]) -> dict[str, bytes]:
        """Return the stored content of those files that the commit holds."""
        entries = (entry.split("\t", 1) for entry in self._names("ls-tree", "-r", "-z", commit))
        objects = {name: header.split()[2] for header, name in entries if name in files}
        request = "".join(f"{identifier}\n" for identifier in objects.values()).encode()
        answers = io.BytesIO(self._run("cat-file", "--batch=%(objectsize)", stdin=request))
        contents = {}
        for name in objects:
            size = answers.readline().strip()
            if not size.isdigit():
                raise GitError(f"this clone has not fetched the earlier version of {name}")
            contents[name] = answers.read(int(size) + 1)[:-1]
        return contents

    def _commit(self, name: str) -> str | None:
        if name.startswith("-") or not name.isprintable():
            return None
        try:
            return self._text("rev-parse", "--verify", f"{name}^{{commit}}").strip()
        except GitError:
            return None

    def _fork_point(self, commit: str) -> str:
        try:
            return self._text("merge-base", commit, "HEAD").strip()
        except GitError:
            raise ArgumentError(
                "base: it shares no history with HEAD; in a shallow clone, fetch more of it"
            ) from None

    def _names(self, *arguments: str) -> list[str]:
        return self._text(*arguments).split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments))

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            process = subprocess.Popen(
                ["git", "-C", self.root, *self.overrides, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=_environment(),
            )
        except OSError as error:
            raise GitError(f"git cannot be started: {error.strerror}") from None
        with process:
            try:
                with interruptible(process.kill):
                    output, complaint = process.communicate(stdin, _TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise GitError(f"git did not answer within {_TIMEOUT_SECONDS} s") from None
            finally:
                process.kill()
        if process.returncode:
            reason = complaint.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
            raise GitError(f"git {arguments[0]} failed: {reason}")
        return output


def _environment() -> dict[str, str]:
    # Inside a git hook, variables such as GIT_DIR would point at another repository.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name in _USERS_OWN_VARIABLES
    }
    return environment | _ENVIRONMENT
