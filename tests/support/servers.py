"""Spawned servers, and clients for them."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from typing import NamedTuple

import httpx2
import jsonschema
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

TOKEN = "token-of-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
RUNTIME_TOOLS = [
    "doctor",
    "migration-status",
    "job-health",
    "schedule-health",
    "dispatch-health",
    "recent-changes",
    "registry-drift",
    "runtime-registry",
    "runtime-object",
    "runtime-schema-diff",
    "migration-check",
    "inspect-schema",
]
COMMAND = [sys.executable, "-m", "smrt_diag"]
ERAS = ("auto", "legacy")


def in_event_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def stdio_client(project, *options, era="auto", env=None):
    arguments = [*COMMAND[1:], "mcp", *map(str, options)]
    spawn = StdioServerParameters(command=COMMAND[0], args=arguments, cwd=project, env=env)
    return Client(spawn, mode=era)


@asynccontextmanager
async def http_client(url, headers=BEARER, era="auto"):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=era) as client,
    ):
        yield client


def request(method, url, headers=BEARER, **arguments):
    return httpx2.request(
        method, url, headers=headers, trust_env=False, verify=False, timeout=60, **arguments
    )


async def call(client, name, /, **arguments):
    """Return a tool's envelope. The client checks only a success against the output schema."""
    result = await client.call_tool(name, arguments)
    assert result.is_error is not result.structured_content["ok"]
    if result.is_error:
        schemas = {tool.name: tool.output_schema for tool in (await client.list_tools()).tools}
        jsonschema.validate(result.structured_content, schemas.get(name, {}))
    return result.structured_content


def codes_of(envelope):
    return [diagnostic["code"] for diagnostic in envelope["diagnostics"]]


class HttpServer(NamedTuple):
    url: str
    greeting: str
    process: subprocess.Popen


@contextmanager
def http_server(project, *options, token=TOKEN, env=None):
    env = os.environ | (env or {}) | ({"SMRT_DEV_MCP_TOKEN": token} if token else {})
    command = [*COMMAND, "mcp", "--http", "--project", project, *options]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            greeting = ""
            while not (found := re.search(r"http://\S+", greeting)):
                line = process.stderr.readline()
                assert line, greeting
                greeting += line
            yield HttpServer(found[0], greeting, process)
        finally:
            process.terminate()


@contextmanager
def running_app(app):
    """Serve an ASGI app on loopback from a thread, and yield its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
