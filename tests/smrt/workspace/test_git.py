import os
import shutil

import pytest

from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.workspace.git import GitError, Repository
from tests.support.files import write_files
from tests.support.project import commit, git


@pytest.fixture
def root(tmp_path):
    files = dict.fromkeys(("kept", "edited", "staged", "gone", "app/inner"), "one\n")
    return commit(write_files(tmp_path / "repository", files | {".gitignore": "ignored\n"}))


def test_every_kind_of_change_counts(root):
    new = ("edited", "staged", 'new dir/größe "x".ts', "ignored", "node_modules/a/index.js")
    write_files(root, dict.fromkeys(new, "two\n"))
    git(root, "add", "staged")
    git(root, "mv", "gone", "moved")
    assert Repository(root).changes().files == ["edited", "gone", "moved", new[2], "staged"]


def test_a_project_in_a_subfolder_sees_only_its_own_files(root):
    write_files(root, {"edited": "two\n", "app/inner": "two\n"})
    repository = Repository(root / "app")
    files, base = repository.changes()
    assert files == ["inner"]
    assert repository.read(base, ["absent", "inner"]) == {"inner": b"one\n"}


def test_a_base_gives_the_changes_since_the_fork(root):
    git(root, "branch", "topic")
    commit(write_files(root, {"kept": "changed on main\n"}))
    git(root, "switch", "topic")
    commit(write_files(root, {"edited": "two\n"}))
    write_files(root, {"new": ""})
    assert Repository(root).changes("main").files == ["edited", "new"]


def test_a_repository_without_commits(tmp_path):
    git(write_files(tmp_path, {"new": ""}), "init")
    assert Repository(tmp_path).changes() == (["new"], None)


@pytest.mark.parametrize("base", ["nonesuch", "--output=written", "-h", "", "HEAD..main", "a\0b"])
def test_a_bad_base_is_refused_and_is_no_option(root, base):
    with pytest.raises(ArgumentError, match="base: "):
        Repository(root).changes(base)
    assert Repository(root).changes().files == []


def test_outside_a_repository(tmp_path):
    with pytest.raises(GitError, match="not a git repository"):
        Repository(tmp_path)


def test_the_repository_runs_no_code_and_is_not_written_to(root, tmp_path):
    write_files(root, {".gitattributes": "* filter=a=b diff=x\nkept filter=long\n"})
    git(commit(root), "branch", "earlier", "HEAD~")
    marker, script = tmp_path / "ran", tmp_path / "script"
    script.write_text(f"#!/bin/sh\ntouch '{marker}'\n")
    script.chmod(0o755)
    (root / ".git/hooks").mkdir(exist_ok=True)
    shutil.copy(script, root / ".git/hooks/post-index-change")
    for key in (
        *("core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "diff.x.command"),
        *("filter.a=b.clean", "filter.a=b.smudge", "filter.long.process"),
    ):
        git(root, "config", key, script)
    git(root, "config", "filter.a=b.required", "true")
    write_files(root, {"edited": "two\n"})
    os.utime(root / "kept", (1, 1))  # so the index is out of date

    def state():
        return {path: path.stat().st_mtime_ns for path in (root / ".git").rglob("*")}

    before = state()
    repository = Repository(root)
    files, base = repository.changes("earlier")
    assert files == [".gitattributes", "edited"]
    assert repository.read(base, files) == {"edited": b"one\n"}
    assert state() == before
    assert not marker.exists()

    git(root, "-c", "filter.a=b.required=", "-c", "filter.long.process=", "status")
    assert marker.exists()


def test_a_partial_clone_fetches_nothing(root, tmp_path):
    marker = tmp_path / "ran"
    blob = git(root, "rev-parse", "HEAD:edited").decode().strip()
    (root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    git(root, "config", "remote.origin.url", tmp_path)
    git(root, "config", "remote.origin.promisor", "true")
    git(root, "config", "remote.origin.uploadpack", f"touch '{marker}'")
    with pytest.raises(GitError):
        Repository(root).read("HEAD", ["edited"])
    assert not marker.exists()
