"""The server that an agent spawns: every tool, and the project's resources and prompts."""

import asyncio
import os
import signal
from collections.abc import Callable, Collection, Iterable
from contextlib import chdir
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server.stdio import stdio_server

from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.server.policy import Access
from smrt_diag.server.protocol import Context, build_server
from smrt_diag.server.service import Host, Service
from smrt_diag.smrt.workspace import resources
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
        server = build_server(service, lambda _: access, **_knowledge_handlers(service))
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


def _knowledge_handlers(service: Service) -> dict[str, Any]:
    root = service.host.project

    async def ask(function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return await service.workers.run(partial(function, *arguments))
        except DiagError as error:
            is_callers = isinstance(error, ArgumentError)
            code = types.INVALID_PARAMS if is_callers else types.INTERNAL_ERROR
            raise MCPError(code, str(error)) from None

    async def list_resources(context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=await ask(resources.list_resources, root))

    async def list_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return types.ReadResourceResult(
            contents=[await ask(resources.read_resource, root, params.uri)]
        )

    async def list_prompts(context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await ask(resources.list_prompts))

    async def get_prompt(
        context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        prompt = await ask(resources.get_prompt, root, params.name, params.arguments or {})
        message = types.PromptMessage(role="user", content=types.TextContent(text=prompt["text"]))
        return types.GetPromptResult(description=prompt["description"], messages=[message])

    return {
        "on_list_resources": list_resources,
        "on_list_resource_templates": list_templates,
        "on_read_resource": read_resource,
        "on_list_prompts": list_prompts,
        "on_get_prompt": get_prompt,
    }
