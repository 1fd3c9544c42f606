import json

import pytest

from smrt_diag import reflect_knowledge
from smrt_diag.smrt.workspace import workspace
from smrt_diag.smrt.workspace.workspace import find_workspace
from tests.support.files import write_files
from tests.support.project import codes_of

FOLDERS = ("apps/web", "apps/web/test/app", "apps/.cache", "packages/a", "packages/b c", "tools")


def lay_out(root, globs):
    files = {f"{folder}/package.json": "{}" for folder in (*FOLDERS, "apps/node_modules/x")}
    return write_files(root, files | {"package.json": json.dumps({"workspaces": globs})})


def members(found):
    return [member.relative_to(found.root).as_posix() for member in found.members]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (None, ["packages/a", "packages/b c"]),
        ([], []),
        (["apps/*", "./tools/"], ["apps/web", "tools"]),
        ({"packages": ["apps\\*"]}, ["apps/web"]),
        (["apps/**"], ["apps/web", "apps/web/test/app"]),
        (["!**/test/**", "**", "!packages/*"], ["apps/web", "tools"]),
        (["{apps,packages}/{web,a}"], ["apps/web", "packages/a"]),
        (["**/" * 200 + "app", 7], ["apps/web/test/app"]),
    ],
)
def test_globs(tmp_path, globs, expected):
    found = find_workspace(lay_out(tmp_path, globs))
    assert (members(found), found.diagnostics) == (expected, [])


def test_pnpm_wins_as_windows_saves_it(tmp_path):
    lay_out(tmp_path, ["apps/*"])
    (tmp_path / "pnpm-workspace.yaml").write_bytes(b"\xef\xbb\xbfpackages:\r\n  - 'tools' # x\r\n")
    found = find_workspace(tmp_path)
    assert (members(found), found.glob_source) == (["tools"], "pnpm-workspace.yaml")


def test_a_broken_workspace_file_is_named_with_its_line(tmp_path):
    write_files(tmp_path, {"pnpm-workspace.yaml": "packages:\n  - *\n"})
    (problem,) = find_workspace(tmp_path).diagnostics
    assert problem["message"] == "pnpm-workspace.yaml:2 is not valid YAML"


def test_only_a_workspace_that_lists_a_package_is_its_root(tmp_path):
    lay_out(tmp_path, ["apps/*"])
    assert find_workspace(tmp_path / "apps/web/test").root == tmp_path
    assert find_workspace(tmp_path / "tools").root == tmp_path / "tools"


@pytest.mark.parametrize("glob", ["../*", "{ROOT}/*", "C:\\x\\*", "apps/{x,../..}/*"])
def test_a_glob_that_leaves_the_root_is_ignored(tmp_path, glob):
    write_files(tmp_path, {"other/package.json": '{"name": "outsider"}'})
    root = lay_out(tmp_path / "root", [glob.replace("{ROOT}", str(tmp_path)), "tools"])
    answer = reflect_knowledge(root)
    assert answer.coverage["packageDirs"] == [".", "tools"]
    assert "unsafe-workspace-glob" in codes_of(answer.diagnostics)
    assert str(tmp_path) not in answer.model_dump_json()


@pytest.mark.parametrize("glob", ["packages/*", "packages/**", "**"])
def test_links_neither_loop_nor_lead_out(tmp_path, glob):
    write_files(tmp_path, {"other/package.json": "{}"})
    root = write_files(tmp_path / "root", {"packages/a/package.json": "{}"})
    write_files(root, {"package.json": json.dumps({"workspaces": [glob]})})
    for name, target in {"out": tmp_path / "other", "up": root, "self": "self", "b": "a"}.items():
        (root / "packages" / name).symlink_to(target)
    found = find_workspace(root)
    assert members(found) == ["packages/a"]
    assert codes_of(found.diagnostics) == ["workspace-glob-root-escape"]


@pytest.mark.parametrize(
    ("limit", "glob"), [("MAX_FOLDERS", "**"), ("MAX_PACKAGES", "**"), ("MAX_GLOBS", "{a,b}" * 40)]
)
def test_limits_are_reported(tmp_path, monkeypatch, limit, glob):
    monkeypatch.setattr(workspace, limit, 3)
    found = find_workspace(lay_out(tmp_path, [glob]))
    assert codes_of(found.diagnostics) == ["workspace-glob-expansion-limit"]
