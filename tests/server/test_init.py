import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from smrt_diag.cli import run
from tests.support.servers import in_event_loop

OTHERS = {"note": "größer", "mcpServers": {"other": {"command": "x", "env": {"KEY": "k"}}}}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".mcp.json"


def our_entry(config):
    return json.loads(config.read_bytes())["mcpServers"]["smrt-diag"]


@in_event_loop
async def test_the_entry_starts_a_server_and_runs_no_file_of_the_project(config):
    (config.parent / "click.py").write_text("raise SystemExit('the project was imported')")
    assert run(["mcp", "--init", "--tools", "doctor"]) == 0
    async with Client(StdioServerParameters(**our_entry(config), cwd=config.parent)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["doctor"]


def test_everything_else_is_kept_and_a_second_run_does_nothing(config):
    real = config.with_name("shared.json")
    real.write_text(json.dumps(OTHERS, indent="\t"), encoding="utf-8-sig", newline="\r\n")
    real.chmod(0o600)
    config.symlink_to(real)
    assert run(["mcp", "--init"]) == 0
    merged, written = json.loads(real.read_bytes()), real.stat()
    del merged["mcpServers"]["smrt-diag"]
    assert (merged, written.st_mode & 0o777) == (OTHERS, 0o600)
    assert real.read_bytes().startswith(b'{\r\n\t"note"')
    assert run(["mcp", "--init"]) == 0
    assert (real.stat().st_ino, real.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    assert sorted(config.parent.iterdir()) == [config, real]


def test_only_an_entry_whose_program_is_gone_is_repaired(config):
    entry = {"command": "uvx", "args": ["smrt-diag", "mcp", "--allow-import"], "env": {"A": "b"}}
    config.write_text(json.dumps({"mcpServers": {"smrt-diag": entry}}))
    run(["mcp", "--init"])
    assert our_entry(config) == entry
    config.write_text(config.read_text().replace("uvx", "/gone/python"))
    run(["mcp", "--init"])
    repaired = our_entry(config)
    assert repaired["command"] != "/gone/python"
    assert (repaired["args"][-2:], repaired["env"]) == (["mcp", "--allow-import"], {"A": "b"})


def test_servers_at_the_top_level_are_joined_there(config):
    config.write_text(json.dumps(OTHERS["mcpServers"]))
    assert run(["mcp", "--init"]) == 0
    assert list(json.loads(config.read_bytes())) == ["other", "smrt-diag"]


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        ({"type": "http", "url": "http://127.0.0.1:7333/mcp"}, ["--allow-import"]),
        ({"command": ".venv/bin/gone"}, []),
    ],
)
def test_a_replaced_entry_is_one_that_starts(config, entry, options):
    config.write_text(json.dumps({"mcpServers": {"smrt-diag": entry}}))
    assert run(["mcp", "--init", *options]) == 0
    assert our_entry(config).keys() == {"command", "args"}
    assert our_entry(config)["command"] == sys.executable


@pytest.mark.parametrize(
    "content",
    [b"{ // note\n}", b"[]", b'{"mcpServers": []}', b'{"a": 1, "a": 2}', b"\xff\xfe{\0}\0"],
)
def test_a_file_that_cannot_be_read_is_left_alone(config, capsys, content):
    config.write_bytes(content)
    assert run(["mcp", "--init"]) == 2
    assert ".mcp.json" in capsys.readouterr().err
    assert config.read_bytes() == content


@pytest.mark.parametrize("url", ["postgres://app:hunter2@db/shop", "host=db password=default"])
def test_a_password_is_not_written(config, url):
    assert run(["mcp", "--init", "--db-url", url]) == 2
    assert not config.exists()
