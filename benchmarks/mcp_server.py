"""Time the MCP server: its start beside a trivial server's, and a warm call beside the library's.

python benchmarks/mcp_server.py [--soak]
"""

import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

MAX_START_RATIO = 1.3
MAX_CALL_OVERHEAD_SECONDS = 0.010

_OURS = [sys.executable, "-m", "smrt_diag", "mcp"]
_TRIVIAL = """
import asyncio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name="a", input_schema={"type": "object"})])

async def main():
    server = Server("trivial", on_list_tools=list_tools)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())

asyncio.run(main())
"""
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "0"},
}


@contextmanager
def _spawned(command, folder):
    """Yield a function that sends one request. A bare pipe adds no client's time."""
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as p:

        def send(**message):
            p.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            p.stdin.flush()

        def ask(method, params):
            send(id=1, method=method, params=params)
            return json.loads(p.stdout.readline())["result"]

        ask("initialize", _HELLO)
        send(method="notifications/initialized")
        yield ask


def _seconds_to_listing(command, folder):
    started = time.perf_counter()
    with _spawned(command, folder) as ask:
        assert ask("tools/list", {})["tools"]
        return time.perf_counter() - started


def _seconds(call):
    started = time.perf_counter()
    assert call()
    return time.perf_counter() - started


def measure(project, starts=7, calls=40):
    """Return median seconds for a project that has jobs, such as the demo. Runs are interleaved."""
    import smrt_diag

    trivial = [sys.executable, "-c", _TRIVIAL]
    samples = {"start": [], "trivial start": [], "call": [], "library call": []}
    for _ in range(starts):
        samples["start"].append(_seconds_to_listing(_OURS, project))
        samples["trivial start"].append(_seconds_to_listing(trivial, project))
    with _spawned(_OURS, project) as ask:
        for _ in range(calls):
            samples["call"].append(
                _seconds(lambda: not ask("tools/call", {"name": "job-health"})["isError"])
            )
            samples["library call"].append(
                _seconds(lambda: smrt_diag.job_health(project=project).ok)
            )
    return {name: statistics.median(taken) for name, taken in samples.items()}


def soak(project, clients=32, calls=2_000, rounds=4):
    """Return the HTTP server's open handles and MiB after each round of calls. Needs Linux."""
    env = os.environ | {"SMRT_DEV_MCP_TOKEN": "soak"}
    command = [*_OURS, "--http"]
    with subprocess.Popen(command, cwd=project, env=env, stderr=subprocess.PIPE, text=True) as p:
        try:
            url = re.search(r"http://\S+", p.stderr.readline())[0]
            levels = []
            for _ in range(rounds):
                asyncio.run(_crowd(url, clients, -(-calls // (clients * rounds))))
                time.sleep(0.5)
                resident = int(Path(f"/proc/{p.pid}/statm").read_text().split()[1])
                handles = len(list(Path(f"/proc/{p.pid}/fd").iterdir()))
                levels.append((handles, resident * os.sysconf("SC_PAGE_SIZE") // 2**20))
            return levels
        finally:
            p.terminate()


async def _crowd(url, clients, calls_each):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    tools = ("job-health", "migration-status", "runtime-schema-diff", "dispatch-health", "doctor")
    options = {"headers": {"Authorization": "Bearer soak"}, "trust_env": False, "timeout": 120}

    async def work():
        async with (
            httpx2.AsyncClient(**options) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            for number in range(calls_each):
                result = await client.call_tool(tools[number % len(tools)], {})
                assert not result.is_error, result.structured_content["diagnostics"]

    await asyncio.gather(*(work() for _ in range(clients)))


def main():
    from smrt_diag.demo.build import build_demo

    with tempfile.TemporaryDirectory() as folder:
        build_demo(Path(folder))
        if "--soak" in sys.argv:
            for handles, mebibytes in soak(folder):
                print(f"{handles} handles, {mebibytes} MiB")
            return
        medians = measure(folder)
    for name, seconds in medians.items():
        print(f"{name:14} {seconds * 1000:6.1f} ms")
    ratio = medians["start"] / medians["trivial start"]
    overhead = medians["call"] - medians["library call"]
    print(f"start: {ratio:.2f}x (target {MAX_START_RATIO}x)")
    print(f"call: {overhead * 1000:+.1f} ms (target {MAX_CALL_OVERHEAD_SECONDS * 1000:.0f} ms)")


if __name__ == "__main__":
    main()
