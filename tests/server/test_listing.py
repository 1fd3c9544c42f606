"""What a server lists, and the forms that every client can take."""

import json

import pytest
from mcp import Client
from pydantic import BaseModel

from smrt_diag import runtime_object
from smrt_diag.server.host import Host
from smrt_diag.server.policy import Access
from smrt_diag.server.protocol import build_server
from smrt_diag.server.service import Service
from smrt_diag.tools import table
from tests.support.files import example_project, write_files
from tests.support.servers import call, in_event_loop

SMRT_TOOLS = {name for name, entry in table.BUILT_IN.items() if entry.framework}


def client_of(project, only=(), own=(), **defaults):
    host = Host(project=project, pinned=False, defaults=defaults)
    service = Service(table.entries(own), host, only)
    return Client(build_server(service, lambda _: Access(service.tools)))


async def listed(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


@pytest.mark.parametrize(
    ("files", "table_name", "only", "is_listed"),
    [
        ({}, "pets", (), False),
        ({"package.json": "{}", "dist/manifest.json": "{}"}, "pets", (), False),
        ({}, "pets", ["all"], True),
        ({}, "_smrt_jobs", (), True),
        ({"smrt.config.json": "{}"}, "pets", (), True),
        ({".smrt/manifest.json": "{}"}, "pets", (), True),
        (
            {"apps/web/package.json": '{"dependencies": {"@happyvertical/smrt-core": "*"}}'},
            "pets",
            (),
            True,
        ),
    ],
)
@in_event_loop
async def test_smrts_tools_are_listed_where_they_apply(
    tmp_path, make_database, files, table_name, only, is_listed
):
    database = make_database("sqlite", f"CREATE TABLE {table_name} (id)")
    async with client_of(write_files(tmp_path, files), only, db_url=database.url) as client:
        names = (await listed(client)).keys()
        assert names >= {"doctor", "runtime-schema-diff", "migration-status"}
        assert names & SMRT_TOOLS == (SMRT_TOOLS if is_listed else set())
        assert (await call(client, "list-agent-skills"))["ok"]


@in_event_loop
async def test_a_plain_projects_list_is_short(tmp_path):
    async with client_of(tmp_path) as client:
        listing = (await client.list_tools()).model_dump_json(by_alias=True, exclude_none=True)
    assert len(listing) < 15_400  # 4,400 tokens, at 3.5 characters each


class Node(BaseModel):
    children: list["Node"] = []


def walk_tree(root: Node) -> int:
    """Count the children."""
    return len(root.children)


def parts_of(schema):
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from parts_of(part)


@in_event_loop
async def test_input_schemas_hold_nothing_that_a_client_refuses(tmp_path):
    async with client_of(tmp_path, ["all"], [walk_tree]) as client:
        for tool in (await listed(client)).values():
            for part in parts_of(tool.input_schema):
                assert not part.keys() & {"$ref", "$defs", "ge", "gt", "le", "lt"}, tool.name
                assert part.get("type") != "array" or part["items"], tool.name
        assert (await call(client, "walk-tree", root={"children": [{}]}))["data"] == 1


@in_event_loop
async def test_a_blank_optional_argument_is_unset(demo):
    async with client_of(demo) as client:
        tools = await listed(client)
        for name in ("doctor", "runtime-schema-diff", "job-health", "recent-changes"):
            blanks = dict.fromkeys(tools[name].input_schema["properties"], " ")
            answer = await call(client, name, **blanks)
            assert (answer["ok"], answer["data"]["connected"]) == (True, True)


@in_event_loop
async def test_the_text_of_job_health_groups_like_jobs(demo):
    async with client_of(demo) as client:
        result = await client.call_tool("job-health")
    rows, text = result.structured_content["data"]["jobs"], result.content[0].text
    groups = json.loads(text)["data"]["jobs"]
    assert sum(1 + group.get("alike", {}).get("count", 0) for group in groups) == len(rows) == 50
    assert {row["problem"] for row in rows} == {group.get("problem") for group in groups}
    assert len(text) < len(json.dumps(rows)) / 4


@pytest.mark.parametrize(
    ("table_name", "class_name"), [("orders", "Order"), ("products", "Product")]
)
def test_a_class_is_found_by_its_table(tmp_path, table_name, class_name):
    found = runtime_object(table_name, project=example_project(tmp_path)).data["object"]
    assert found["name"] == class_name
