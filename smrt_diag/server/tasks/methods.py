"""The requests and results of the Tasks extension. The SDK has none of its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.mcpserver import require_client_extension

from smrt_diag.server.policy import Access, AccessDeniedError, UnknownToolError
from smrt_diag.server.reply import Reply
from smrt_diag.server.results import RequestContext, tool_result
from smrt_diag.server.service import ServedTool
from smrt_diag.server.tasks.runner import MAX_ATTEMPTS, TaskRunner, digest_of
from smrt_diag.server.tasks.store import Task, TaskStoreError

EXTENSION = "io.modelcontextprotocol/tasks"

_FIRST_PROTOCOL = "2026-07-28"  # earlier ones have another design of tasks, or none
_POLL_INTERVAL_MS = 500

Json = dict[str, Any]


class _TaskParams(types.RequestParams):
    task_id: str


class TaskMethods:
    """Serves a runner's tasks to the callers who own them."""

    def __init__(self, runner: TaskRunner, access_of: Callable[[RequestContext], Access]) -> None:
        self._runner = runner
        self._access_of = access_of

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[EXTENSION] = {}
        server.add_request_handler("tasks/get", _TaskParams, self._get)
        server.add_request_handler("tasks/update", _TaskParams, self._update)
        server.add_request_handler("tasks/cancel", _TaskParams, self._cancel)

    async def create(
        self,
        context: RequestContext,
        tool: ServedTool,
        arguments: Mapping[str, Any],
        pins: Mapping[str, Any],
    ) -> Json | None:
        """Start a call as a task and return its handle, or None if it is to get a plain answer."""
        owner = self._access_of(context).owner
        if tool.name not in self._runner.tools or owner is None or not _takes_tasks(context):
            return None
        with _as_protocol_error():
            task = await self._runner.start(owner, tool, arguments, pins)
        return {"resultType": "task", **_described(task)}

    async def _get(self, context: RequestContext, params: _TaskParams) -> Json:
        with _as_protocol_error():
            task, tool, pins = await self._callers_task(context, params)
            task = await self._runner.resume_if_cut_off(task, pins)
        described = _described(task)
        if task.envelope is not None:
            result = tool_result(Reply.of(task.envelope), tool)
            described["result"] = result.model_dump(by_alias=True, mode="json", exclude_none=True)
        elif task.status == "failed":
            message = f"the server stopped {MAX_ATTEMPTS} times while it ran this task"
            described["statusMessage"] = message
            described["error"] = {"code": types.INTERNAL_ERROR, "message": message}
        return described

    async def _update(self, context: RequestContext, params: _TaskParams) -> Json:
        """No tool asks for input, so every response is one to ignore."""
        with _as_protocol_error():
            await self._callers_task(context, params)
        return {}

    async def _cancel(self, context: RequestContext, params: _TaskParams) -> Json:
        with _as_protocol_error():
            task, _, _ = await self._callers_task(context, params)
            await self._runner.cancel(task)
        return {}

    async def _callers_task(
        self, context: RequestContext, params: _TaskParams
    ) -> tuple[Task, ServedTool, dict[str, Any]]:
        """Return a task with its tool and pins, if the caller could make the same call now.

        Anything else is "not found", so that nobody learns of another's task.
        """
        require_client_extension(context, EXTENSION)
        access = self._access_of(context)
        not_found = MCPError(types.INVALID_PARAMS, "task not found")
        if access.owner is None:
            raise not_found
        task = await self._runner.find(params.task_id, access.owner)
        if task is None:
            raise not_found
        try:
            tool = await access.find(task.tool)
            pins = await access.pins(tool, task.arguments)
        except (UnknownToolError, AccessDeniedError):
            raise not_found from None
        if digest_of(pins) != task.pins_digest:  # the result may hold more than they may now see
            raise not_found
        return task, tool, pins


def _takes_tasks(context: RequestContext) -> bool:
    capabilities = context.session.client_capabilities
    declared = capabilities.extensions if capabilities else None
    return EXTENSION in (declared or ()) and context.protocol_version >= _FIRST_PROTOCOL


def _described(task: Task) -> Json:
    return {
        "taskId": task.id,
        "status": task.status,
        "createdAt": _iso_time(task.created_at),
        "lastUpdatedAt": _iso_time(task.updated_at),
        "ttlMs": round((task.expires_at - task.created_at) * 1000),
        "pollIntervalMs": _POLL_INTERVAL_MS,
    }


def _iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextmanager
def _as_protocol_error() -> Iterator[None]:
    try:
        yield
    except TaskStoreError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error), {"code": error.code.name}) from None
