"""MCP resources and prompts: the table of the modules that provide them, and their handlers."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from mcp import MCPError, types

from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.server.results import RequestContext
from smrt_diag.server.service import Service


class Provider(NamedTuple):
    """A module that is imported when a client first asks, and answers with plain JSON data.

    It has `list_resources(root)`, `read_resource(root, uri)`, `list_prompts()` and
    `get_prompt(root, name, arguments)`. They raise `ArgumentError` for a caller's mistake.
    """

    module: str
    uri_prefixes: tuple[str, ...]

    def call(self, function: str, *arguments: object) -> Any:
        return resolve_name(f"{self.module}:{function}")(*arguments)


PROVIDERS = (Provider("smrt_diag.smrt.workspace.resources", ("smrt://", "smrt-dev-mcp://")),)


def resource_handlers(service: Service) -> dict[str, Any]:
    """Return the handlers of resources and prompts, as keyword arguments of the SDK's `Server`."""
    root = service.host.project

    async def on_worker(function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return await service.workers.run(partial(function, *arguments))
        except ArgumentError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except DiagError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def list_resources(context: RequestContext, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=await on_worker(_all_resources, root))

    async def list_templates(
        context: RequestContext, params: object
    ) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        context: RequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return types.ReadResourceResult(contents=[await on_worker(_resource, root, params.uri)])

    async def list_prompts(context: RequestContext, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await on_worker(_all_prompts))

    async def get_prompt(
        context: RequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        prompt = await on_worker(_prompt, root, params.name, params.arguments or {})
        message = types.PromptMessage(role="user", content=types.TextContent(text=prompt["text"]))
        return types.GetPromptResult(description=prompt["description"], messages=[message])

    return {
        "on_list_resources": list_resources,
        "on_list_resource_templates": list_templates,
        "on_read_resource": read_resource,
        "on_list_prompts": list_prompts,
        "on_get_prompt": get_prompt,
    }


def _all_resources(root: Path) -> list[Any]:
    return [found for provider in PROVIDERS for found in provider.call("list_resources", root)]


def _resource(root: Path, uri: str) -> Any:
    for provider in PROVIDERS:
        if uri.startswith(provider.uri_prefixes):
            return provider.call("read_resource", root, uri)
    raise ArgumentError(f"there is no resource at {uri[:200]!r}")


def _all_prompts() -> list[Any]:
    return [prompt for provider in PROVIDERS for prompt in provider.call("list_prompts")]


def _prompt(root: Path, name: str, arguments: Mapping[str, str]) -> Any:
    for provider in PROVIDERS:
        if any(prompt["name"] == name for prompt in provider.call("list_prompts")):
            return provider.call("get_prompt", root, name, arguments)
    raise ArgumentError(f"there is no prompt named {name[:80]!r}")
