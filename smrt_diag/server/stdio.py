"""The server that an agent spawns: every tool, and the project's resources and prompts."""

import asyncio
import os
import signal
from collections.abc import Collection, Iterable
from contextlib import chdir

from mcp.server.stdio import stdio_server

from smrt_diag.server.host import Host
from smrt_diag.server.policy import Access
from smrt_diag.server.protocol import build_server
from smrt_diag.server.resources import resource_handlers
from smrt_diag.server.service import Service
from smrt_diag.tools import table


def serve_stdio(host: Host, only: Collection[str], own: Iterable[table.OwnFunction]) -> None:
    """Serve until the client closes stdin. A caller's relative paths start at the project."""
    with chdir(host.project):
        asyncio.run(_serve(host, only, own))


async def _serve(host: Host, only: Collection[str], own: Iterable[table.OwnFunction]) -> None:
    # Tools load inside this block, where a plug-in that prints cannot disturb the protocol.
    async with stdio_server() as (reader, writer):
        service = Service(table.entries(own), host, only)
        access = Access(service.tools)
        server = build_server(service, lambda _: access, **resource_handlers(service))
        _exit_on_signals(service)
        try:
            await server.run(reader, writer, server.create_initialization_options())
        finally:
            service.workers.close()


def _exit_on_signals(service: Service) -> None:
    def leave(*_: object) -> None:
        service.workers.close()
        os._exit(0)  # an ordinary exit would wait for the thread that is blocked on stdin

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
