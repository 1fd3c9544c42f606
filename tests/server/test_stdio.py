import asyncio
import json
import re
import signal
import subprocess
import sys
from contextlib import closing

import jsonschema
import pytest
from mcp import Client, MCPError, StdioServerParameters

from smrt_diag.tools import table
from smrt_diag.tools.budget import MAX_ANSWER_CHARS
from tests.support.files import ROOT, write_files
from tests.support.postgres import PASSWORD, throwaway_server
from tests.support.servers import COMMAND, ERAS, call, codes_of, in_event_loop, stdio_client

REQUIRED_ARGUMENTS = {
    "build-context": {"task": "architecture"},
    "build-package-specialist-context": {"package": "shop"},
    "generate-smrt-class": {"className": "Note", "properties": [{"name": "body", "type": "text"}]},
    "get-agent-skill": {"name": "smrt-code-review"},
    "migration-check": {"files": ["next-deploy.sql"]},
    "runtime-object": {"name": "Order"},
}
MODELS = {
    "pyproject.toml": "[tool.smrt-diag]\nschema = 'models:metadata'\ndb-url = 'app.db'",
    "app.db": "",
    "models.py": "import sqlalchemy\n"
    "metadata = sqlalchemy.MetaData()\n"
    "sqlalchemy.Table('t', metadata, sqlalchemy.Column('a', sqlalchemy.Integer))",
}


@pytest.mark.parametrize("era", ERAS)
@in_event_loop
async def test_every_tool_is_listed_and_answers(demo, era):
    async with stdio_client(demo, era=era) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == sorted(table.BUILT_IN)
        for tool in tools:
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            assert tool.annotations.read_only_hint
            assert tool.description
            jsonschema.Draft202012Validator.check_schema(tool.output_schema)
            assert all("description" in p for p in tool.input_schema["properties"].values())
            answer = await call(client, tool.name, **REQUIRED_ARGUMENTS.get(tool.name, {}))
            assert answer["ok"], (tool.name, answer["diagnostics"])
            assert str(demo) not in json.dumps(answer)


def test_output_schemas_describe_rows():
    schema = table.BUILT_IN["job-health"].load().output_schema()
    jobs = schema["properties"]["data"]["properties"]["jobs"]
    assert jobs["items"]["properties"]["attempts"] == {
        "anyOf": [{"type": "integer"}, {"type": "null"}]
    }


@in_event_loop
async def test_text_blocks_bad_arguments_resources_and_prompts(demo):
    async with stdio_client(demo) as client:
        runtime = await client.call_tool("schedule-health", {"limit": 1, "colour": "red"})
        assert json.loads(runtime.content[0].text) == runtime.structured_content
        assert "unknown_argument" in codes_of(runtime.structured_content)
        static = await client.call_tool("list-agent-skills", {})
        assert json.loads(static.content[0].text) == static.structured_content["data"]

        for name, arguments, named in [
            ("job-health", {"limit": "many"}, "limit"),
            ("job-health", {"db_url": "x"}, "dbUrl"),
            ("job-health", {"projectPath": "nowhere"}, "project"),
            ("doctor", {"allowImport": "named"}, "allowImport"),
            ("runtime-object", {}, "name"),
            ("generate-smrt-class", {"className": "A", "properties": 1}, "properties"),
        ]:
            answer = await call(client, name, **arguments)
            assert codes_of(answer) == ["invalid_argument"]
            assert named in answer["diagnostics"][0]["message"]
        assert codes_of(await call(client, "no-such-tool")) == ["unknown_tool"]

        for resource in (await client.list_resources()).resources:
            assert (await client.read_resource(resource.uri)).contents[0].text
        for prompt in (await client.list_prompts()).prompts:
            assert (await client.get_prompt(prompt.name)).messages[0].content.text
        with pytest.raises(MCPError) as refused:
            await client.read_resource("smrt://nothing")
        assert refused.value.code == -32602


@in_event_loop
async def test_a_large_answer_pages_without_losing_a_row(demo, demo_on_postgres):
    demo_on_postgres.run("UPDATE _smrt_jobs SET last_error = repeat('it failed ', 45)")
    async with stdio_client(demo, "--db-url", demo_on_postgres.url) as client:
        pages = [await call(client, "job-health", limit=500)]
        while cursor := pages[-1]["data"]["nextCursor"]:
            pages.append(await call(client, "job-health", limit=500, cursor=cursor))
    assert "page_shortened" in codes_of(pages[0])
    assert all(len(json.dumps(page, separators=",:")) <= MAX_ANSWER_CHARS for page in pages)
    listed = [job["id"] for page in pages for job in page["data"]["jobs"]]
    stored = demo_on_postgres.rows("SELECT id::text FROM _smrt_jobs")
    assert sorted(listed) == sorted(row[0] for row in stored)


@in_event_loop
async def test_entries_of_very_different_sizes_are_each_listed_once(tmp_path):
    widths = [150] * 12 + [1200] + [1] * 250
    columns = [f"column_number_{n} text NOT NULL DEFAULT 'x'" for n in range(max(widths))]
    tables = {f"t{place:03}": ", ".join(columns[:width]) for place, width in enumerate(widths)}
    script = "".join(f"CREATE TABLE {name} ({body});" for name, body in tables.items())
    write_files(tmp_path, {"app.db": "", "schema.sql": script})
    async with stdio_client(tmp_path, "--db-url", "app.db", "--schema", "schema.sql") as client:
        pages = [await call(client, "runtime-schema-diff")]
        while cursor := pages[-1]["data"]["nextCursor"]:
            pages.append(await call(client, "runtime-schema-diff", cursor=cursor))
    changes = [change for page in pages for change in page["data"]["tableChanges"]]
    assert [change["name"] for change in changes] == list(tables)
    assert [change["name"] for change in changes if "left out" in change["sql"]] == ["t012"]
    assert sum("answer_cut" in codes_of(page) for page in pages) == 1
    assert all(len(json.dumps(page, separators=",:")) <= MAX_ANSWER_CHARS for page in pages)


@in_event_loop
async def test_the_servers_database_is_not_used_for_another_project(demo, tmp_path):
    async with stdio_client(tmp_path, "--project", demo, "--db-url", "shop.db") as client:
        assert (await call(client, "job-health", projectPath="."))["data"]["connected"]
        assert not (await call(client, "job-health", projectPath=str(tmp_path)))["data"][
            "connected"
        ]


@in_event_loop
async def test_the_ambient_password_is_not_sent_in_clear_where_a_caller_says(
    demo, postgres_binaries
):
    with throwaway_server(postgres_binaries) as postgres:
        postgres.stop()
        (postgres.folder / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 password")
        postgres.start()
        bare = postgres.url.replace(f":{PASSWORD}", "")
        async with stdio_client(demo, "--db-url", bare, env={"PGPASSWORD": PASSWORD}) as client:
            assert (await call(client, "job-health"))["ok"]
            assert (await call(client, "job-health", dbUrl=postgres.url))["ok"]
            refused = await call(client, "job-health", dbUrl=f"{bare}?require_auth=password")
    assert codes_of(refused) == ["runtime_connection_error"]


@pytest.mark.parametrize("options", [(), ("--allow-import",)])
@in_event_loop
async def test_models_are_imported_only_from_the_servers_own_config(tmp_path, options):
    own, other = write_files(tmp_path / "own", MODELS), write_files(tmp_path / "other", MODELS)
    async with stdio_client(own, *options) as client:
        for arguments in ({"schema": "models:metadata"}, {"projectPath": str(other)}):
            refused = await call(client, "runtime-schema-diff", **arguments)
            assert codes_of(refused) == ["import_not_allowed"]
            assert (await call(client, "doctor", **arguments))["data"].get("drift") is None
        assert (await call(client, "runtime-schema-diff"))["ok"] is bool(options)
        assert bool((await call(client, "doctor"))["data"].get("drift")) is bool(options)


@pytest.mark.parametrize("era", ERAS)
@in_event_loop
async def test_a_slow_call_blocks_nothing_and_cancelling_stops_its_query(
    demo, demo_on_postgres, plug_in, until_napping, era
):
    async with stdio_client(demo, "--db-url", demo_on_postgres.url, era=era, env=plug_in) as client:
        slow = asyncio.create_task(client.call_tool("nap", {}))
        await until_napping(True)
        assert (await call(client, "schedule-health"))["data"]["available"]
        slow.cancel()
        await until_napping(False)


@in_event_loop
async def test_an_installed_tool_is_on_every_interface(demo, plug_in):
    async with stdio_client(demo, "--tools", "greet,broken,doctor", env=plug_in) as client:
        doctor, greet = (await client.list_tools()).tools
        assert (doctor.annotations.read_only_hint, greet.annotations.read_only_hint) == (
            True,
            False,
        )
        assert (greet.description, greet.input_schema["required"]) == ("Say hello.", ["firstName"])
        assert (await call(client, "greet", firstName="Ann"))["data"] == ["Ann token=***"]
        assert "answer_cut" in codes_of(await call(client, "greet", firstName="Ann", times=10**4))
        too_long = await call(client, "greet", firstName="a " * 10**5)
        assert (codes_of(too_long), too_long["data"]) == (["answer_cut"], ["(left out: too long)"])
    printed = subprocess.check_output(
        [*COMMAND, "greet", "--first-name", "Ann", "--json"], env=plug_in
    )
    assert json.loads(printed)["data"] == ["Ann token=***"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, None])
def test_the_server_exits_cleanly(demo, stop):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "mcp"], cwd=demo, **pipes) as server, closing(server.stdin):
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        server.send_signal(stop) if stop else server.stdin.close()
        assert (server.wait(30), server.stderr.read()) == (0, b"")


@in_event_loop
async def test_the_manuals_own_tool_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mcp.md").read_text(), re.DOTALL)
    (example,) = [block for block in blocks if "smrt_diag.serve(" in block]
    spawn = StdioServerParameters(command=sys.executable, args=["-c", example], cwd=tmp_path)
    async with Client(spawn) as client:
        assert (await call(client, "open-orders", days=2))["data"] == {"days": 2, "open": 3}
