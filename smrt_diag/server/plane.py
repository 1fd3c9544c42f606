"""The diagnostics as an ASGI app inside a running FastAPI or Starlette app."""

from collections.abc import Collection, Iterable
from os import PathLike

from starlette.responses import JSONResponse
from starlette.types import ASGIApp

from smrt_diag.connection.settings import project_root
from smrt_diag.server.guard import Guard
from smrt_diag.server.host import Host
from smrt_diag.server.policy import Policy
from smrt_diag.server.tasks.settings import Tasks
from smrt_diag.tools.arguments import DatabaseLike
from smrt_diag.tools.table import OwnFunction


def dev_plane(
    engine: DatabaseLike = None,
    *,
    enabled: bool = False,
    models: object = None,
    schema: object = None,
    project: str | PathLike[str] | None = None,
    timeout: float | None = None,
    tools: Iterable[OwnFunction] = (),
    token: str | None = None,
    policy: Policy | None = None,
    allowed_hosts: Collection[str] = (),
    tasks: Tasks | None = None,
) -> ASGIApp:
    """Return the app to mount at /api/_dev. It answers 404 unless `enabled` is True.

    `engine` is the app's SQLAlchemy engine, sync or async. `models` is its declarative base,
    registry or MetaData, or a list of them, and is the declared schema unless `schema` is given.
    A caller needs the token and a loopback address. A `policy` takes the token's place, unless
    `token` is given too, and `allowed_hosts` admits remote callers under those host names.
    With `tasks`, clients that declare MCP's Tasks extension get tasks for the tools that it names.
    """
    if enabled is not True:  # the text "false" from a variable must not open it
        return JSONResponse({"error": "not found"}, 404)
    if isinstance(allowed_hosts, str):
        raise TypeError("allowed_hosts is a list of names, not one string")

    from smrt_diag.server.asgi import HttpApp
    from smrt_diag.server.live_models import live_registry_tool
    from smrt_diag.server.service import Service, http_entries

    declared = models if schema is None else schema
    host = Host(
        project=project_root(project),
        pinned=True,
        defaults={"db_url": engine, "timeout": timeout, "schema": declared},
    )
    service = Service(http_entries([*tools, live_registry_tool(models)]), host)
    if policy and (unknown := sorted(policy.assertions.keys() - service.tools.keys())):
        raise ValueError(f"the policy has an assertion for {unknown[0]}, which is no tool here")
    needs_token = policy is None or token is not None
    guard = Guard(token, needs_token, allowed_hosts)
    return HttpApp(service, guard, policy, tasks, json_routes=True)
