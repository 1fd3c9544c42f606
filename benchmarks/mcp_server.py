"""The MCP server's start, its cost for each call, and its resources under many clients."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import smrt_diag
from smrt_diag.smrt.demo.build import build_demo
from tests.support.servers import http_client, http_server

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
def spawned_server(folder, command=_OURS):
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
    with spawned_server(folder, command) as ask:
        assert ask("tools/list", {})["tools"]
        return time.perf_counter() - started


def _seconds(call):
    started = time.perf_counter()
    assert call()
    return time.perf_counter() - started


def measure(project, starts=7, calls=40):
    """Return median seconds for a project that has jobs, such as the demo. Runs are interleaved."""
    trivial = [sys.executable, "-c", _TRIVIAL]
    samples = {"start": [], "trivial start": [], "call": [], "library call": []}
    for _ in range(starts):
        samples["start"].append(_seconds_to_listing(_OURS, project))
        samples["trivial start"].append(_seconds_to_listing(trivial, project))
    with spawned_server(project) as ask:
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
    levels = []
    with http_server(project) as server:
        process = Path(f"/proc/{server.process.pid}")
        for _ in range(rounds):
            asyncio.run(_crowd(server.url, clients, -(-calls // (clients * rounds))))
            time.sleep(0.5)
            resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            levels.append((len(list((process / "fd").iterdir())), resident // 2**20))
    return levels


async def _crowd(url, clients, calls_each):
    tools = ("job-health", "migration-status", "runtime-schema-diff", "dispatch-health", "doctor")

    async def work():
        async with http_client(url) as client:
            for number in range(calls_each):
                result = await client.call_tool(tools[number % len(tools)], {})
                assert not result.is_error, result.structured_content["diagnostics"]

    await asyncio.gather(*(work() for _ in range(clients)))


def table():
    with tempfile.TemporaryDirectory() as folder:
        build_demo(Path(folder))
        ms = {name: seconds * 1000 for name, seconds in measure(folder).items()}
        handles, mebibytes = (", ".join(map(str, row)) for row in zip(*soak(folder), strict=True))
    print("| MCP server | Ours | Beside | Result | Target |")
    print("|---|--:|---|--:|--:|")
    print(
        f"| Spawn to `tools/list` | {ms['start']:.0f} ms | a trivial server, "
        f"{ms['trivial start']:.0f} ms | {ms['start'] / ms['trivial start']:.2f}x | 1.3x |"
    )
    print(
        f"| Warm `job-health` | {ms['call']:.1f} ms | the library, {ms['library call']:.1f} ms "
        f"| {ms['call'] - ms['library call']:+.1f} ms | +10 ms |"
    )
    print(
        f"| 32 HTTP clients, after each 512 calls | {mebibytes} MiB; {handles} handles | "
        "| no errors | level |"
    )
