"""The ASGI app behind both HTTP hosts: MCP at /mcp and, for the plane, JSON at /<tool>."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp.server import CacheHint
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from smrt_diag.connection.provenance import APP_REGISTRY
from smrt_diag.server.guard import Guard, RefusalError
from smrt_diag.server.policy import Access, AccessDeniedError, Policy, UnknownToolError
from smrt_diag.server.protocol import FOR_A_DAY, build_server
from smrt_diag.server.results import RequestContext
from smrt_diag.server.service import Service
from smrt_diag.server.tasks.methods import TaskMethods
from smrt_diag.server.tasks.runner import TaskRunner
from smrt_diag.server.tasks.settings import Tasks
from smrt_diag.tools.json_schemas import from_text

MAX_BODY_BYTES = 2**20
BODY_SECONDS = 10

_ACCESS_KEY = "smrt_diag.access"  # in the ASGI scope, where the MCP handlers find it
_RESPONSE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class HttpApp:
    """Checks each request with the guard, and answers it within the policy, if there is one."""

    def __init__(
        self,
        service: Service,
        guard: Guard,
        policy: Policy | None = None,
        tasks: Tasks | None = None,
        *,
        json_routes: bool,
    ) -> None:
        self._service = service
        self._guard = guard
        self._policy = policy
        self._json_routes = json_routes
        cache = FOR_A_DAY
        if policy:
            is_shared = policy.may_share_catalog(service.tools.values())
            cache = CacheHint(policy.cache_ttl_ms, "public" if is_shared else "private")
        task_methods = TaskMethods(TaskRunner(tasks, service), _access_of) if tasks else None
        self._server = build_server(service, _access_of, cache, task_methods)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        try:
            self._guard.check(request)
            body = await _read_body(request)
        except RefusalError as refused:
            await _refusal(refused.status, str(refused))(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            await _until_disconnect(lambda: self._respond(request, body, send), receive)

    async def _respond(self, request: Request, body: bytes, send: Send) -> None:
        scope = request.scope
        route = scope["path"].removeprefix(scope.get("root_path", "")).strip("/")
        access = await Access.of(Request(scope, _replay(body)), self._service.tools, self._policy)
        if route == "mcp":
            # A manager for each request, since a mounted app gets no lifespan to hold one open.
            manager = StreamableHTTPSessionManager(self._server, json_response=True, stateless=True)
            async with manager.run():
                await manager.handle_request({**scope, _ACCESS_KEY: access}, _replay(body), send)
            return
        try:
            response = await self._json_response(request, route, body, access)
        except UnknownToolError as error:
            response = _refusal(404, str(error))
        except RefusalError as error:
            response = _refusal(error.status, str(error))
        except AccessDeniedError as error:
            details = {"code": error.code.name, "message": str(error), "status": error.status}
            response = _refusal(error.status, {"ok": False, **details, "retryable": False})
        await response(scope, request.receive, send)

    async def _json_response(
        self, request: Request, route: str, body: bytes, access: Access
    ) -> Response:
        if not self._json_routes or request.method not in ("GET", "POST"):
            raise RefusalError(404, "not found")
        if not route:
            listed = await self._service.applicable(await access.listed())
            tools = [{"name": tool.name, "description": tool.description} for tool in listed]
            mcp = f"{request.scope.get('root_path', '')}/mcp"
            index = {"provenance": APP_REGISTRY, "tools": tools, "mcp": mcp}
            return JSONResponse(index, headers=_RESPONSE_HEADERS)
        tool = await access.find(route)
        if request.method == "GET" and not tool.read_only:
            raise RefusalError(405, "this tool is not declared read-only, so it needs POST")
        query = {key: ",".join(request.query_params.getlist(key)) for key in request.query_params}
        arguments = from_text(query | _json_object(body), tool.input_schema)
        pins = await access.pins(tool, arguments)
        reply = await self._service.call(tool, arguments, pins)
        return Response(reply.text, headers=_RESPONSE_HEADERS, media_type="application/json")


def _refusal(status: int, error: object) -> Response:
    challenge = {"WWW-Authenticate": 'Bearer realm="smrt-diag"'} if status == 401 else {}
    return JSONResponse({"error": error}, status, _RESPONSE_HEADERS | challenge)


def _access_of(context: RequestContext) -> Access:
    request: Any = context.request
    access: Access = request.scope[_ACCESS_KEY]
    return access


async def _read_body(request: Request) -> bytes:
    """Return the whole body. Raises `RefusalError` if it is too large or too slow."""
    body = bytearray()
    with anyio.move_on_after(BODY_SECONDS):
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise RefusalError(413, f"the body is over {MAX_BODY_BYTES} bytes")
        return bytes(body)
    raise RefusalError(408, f"the body did not arrive within {BODY_SECONDS} s")


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        arguments = json.loads(body) if body.strip() else {}
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise RefusalError(400, "the body must be a JSON object of arguments")
    return arguments


def _replay(body: bytes) -> Receive:
    """Return an ASGI `receive` that gives a body, which was already read, once more."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        if not unread:
            await anyio.sleep_forever()
        return unread.pop()

    return receive


async def _until_disconnect(respond: Callable[[], Awaitable[None]], receive: Receive) -> None:
    """Cancel the response, and so its query, if the client goes away first."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        await respond()
        tasks.cancel_scope.cancel()
