"""Asking git what changed, without letting a repository run code or be written to.

`git diff` is never called: it rewrites the index even when told to take no optional locks.
"""

import io
import os
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.smrt.workspace import codes
from smrt_diag.system.cancel import interruptible

_TIMEOUT_SECONDS = 30
# The GIT_* variables that are passed on. They hold the user's settings, and name no repository.
_USERS_OWN_VARIABLES = (
    "GIT_CEILING_DIRECTORIES",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
)
_EMPTY_VARIABLE = "SMRT_DIAG_EMPTY"  # `--config-env` takes a value only from a variable
_ENVIRONMENT = {
    _EMPTY_VARIABLE: "",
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


class ChangedFiles(NamedTuple):
    files: list[str]  # relative to the project root
    commit: str | None  # what they differ from; None before the first commit


class Repository:
    """The git work tree around a project. Raises `GitError` if there is none."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.overrides = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
        # The path from the top of the work tree to the project, with which git's names start.
        self.prefix = self._text("rev-parse", "--show-prefix").removesuffix("\n")
        # `status` passes files through their clean filter, and no option turns filters off.
        # Unlike `-c`, `--config-env` can name a filter that has "=" in its name.
        for key in self._text("config", "--list", "--name-only", "-z").split("\0"):
            if key.startswith("filter."):
                self.overrides.append(f"--config-env={key}={_EMPTY_VARIABLE}")

    def changes(self, base: str = "HEAD") -> ChangedFiles:
        """List staged, unstaged and untracked files, and those committed since `base` forked."""
        names = self._uncommitted_names()
        commit = self._commit(base)
        if base != "HEAD":
            if commit is None:
                raise ArgumentError(f"base: git knows no commit named {base!r}")
            commit = self._fork_point(commit)
            names += self._names_committed_since(commit)
        return ChangedFiles(sorted({name.removeprefix(self.prefix) for name in names}), commit)

    def read(self, commit: str, files: Collection[str]) -> dict[str, bytes]:
        """Return the stored content of those files that the commit holds."""
        object_ids = self._object_ids(commit, files)
        request = "".join(f"{object_id}\n" for object_id in object_ids.values()).encode()
        # For each id, git writes the size on a line, then the content and a newline.
        output = io.BytesIO(self._run("cat-file", "--batch=%(objectsize)", stdin=request))
        contents = {}
        for name in object_ids:
            size = output.readline().strip()
            if not size.isdigit():
                raise GitError(f"this clone has not fetched the earlier version of {name}")
            contents[name] = output.read(int(size))
            output.readline()
        return contents

    def _uncommitted_names(self) -> list[str]:
        entries = self._entries(
            "status", "--porcelain", "--untracked-files=all", *_NAMES_ONLY, *_PROJECT_FILES
        )
        return [entry[3:] for entry in entries]  # after two status letters and a space

    def _names_committed_since(self, commit: str) -> list[str]:
        return self._entries(
            "diff-tree", "-r", "--name-only", *_NAMES_ONLY, commit, "HEAD", *_PROJECT_FILES
        )

    def _object_ids(self, commit: str, files: Collection[str]) -> dict[str, str]:
        """Return the id under which a commit stores each of these files, if it has the file."""
        object_ids = {}
        for entry in self._entries("ls-tree", "-r", "-z", commit):
            header, name = entry.split("\t", 1)
            if name in files:
                _mode, _type, object_id = header.split()
                object_ids[name] = object_id
        return object_ids

    def _commit(self, name: str) -> str | None:
        """Return the id of the commit that a revision names, or None if there is none."""
        if name.startswith("-") or not name.isprintable():  # git would take "-x" for an option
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

    def _entries(self, *arguments: str) -> list[str]:
        """Run a command that ends each entry with NUL (`-z`), and return the entries."""
        return self._text(*arguments).split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments))

    def _run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Run git and return its output. Raises `GitError` if it fails or takes too long."""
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
