import json

import pytest

from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.workspace.resources import (
    get_prompt,
    list_prompts,
    list_resources,
    read_resource,
)
from tests.support.files import example_project
from tests.support.project import shop


def test_every_listed_resource_can_be_read(tmp_path):
    listed = list_resources(example_project(tmp_path))
    contents = {one["uri"]: read_resource(tmp_path, one["uri"]) for one in listed}
    assert [one["mimeType"] for one in contents.values()] == [one["mimeType"] for one in listed]
    assert "blocker" in contents["smrt-dev-mcp://agent-skills/smrt-code-review"]["text"]
    assert json.loads(contents["smrt://knowledge/project"]["text"])["rootDir"] == "."
    catalog = json.loads(contents["smrt://knowledge/package/%40example%2Fcatalog"]["text"])
    assert "Book" in [found["className"] for found in catalog["objects"]]
    assert "smrt://workbench/package/%40example%2Fshop/specialist" in contents
    assert tmp_path.name not in json.dumps(contents)


@pytest.mark.parametrize(
    "uri", ["smrt://knowledge/package/none", "smrt://x", "smrt-dev-mcp://agent-skills/../tools.py"]
)
def test_an_unknown_resource(tmp_path, uri):
    with pytest.raises(ArgumentError):
        read_resource(shop(tmp_path), uri)


def test_every_prompt_works_without_arguments(tmp_path):
    texts = {p["name"]: get_prompt(shop(tmp_path), p["name"], {})["text"] for p in list_prompts()}
    assert list(texts) == ["domain-architecture", "domain-code-review", "smrt-code-review"]
    assert "@acme/shop:Order (orders)" in texts["domain-architecture"]


@pytest.mark.parametrize(
    "files", ['["src/Order.ts", "b.md"]', "src/Order.ts, b.md", "b.md\r\nsrc/Order.ts\r\n"]
)
def test_changed_files_in_each_spelling(tmp_path, files):
    shop(tmp_path / "app")
    prompt = get_prompt(tmp_path, "domain-code-review", {"changedFiles": files, "rootDir": "app"})
    assert "## Changed files\n\n- `b.md`\n- `src/Order.ts`\n" in prompt["text"]


@pytest.mark.parametrize(
    ("name", "arguments"), [("x", {}), ("domain-architecture", {"scope": "x"})]
)
def test_a_bad_prompt_request(tmp_path, name, arguments):
    with pytest.raises(ArgumentError):
        get_prompt(tmp_path, name, arguments)
