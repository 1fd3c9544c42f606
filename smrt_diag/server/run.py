"""Starting a server from the command line or the library."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Unpack, cast

from smrt_diag.connection.settings import project_root
from smrt_diag.server.host import Host
from smrt_diag.tools.arguments import DatabaseArguments, SchemaArguments
from smrt_diag.tools.table import OwnFunction


def serve(
    *,
    http: bool = False,
    port: int = 0,
    tools: Iterable[OwnFunction] = (),
    only: Collection[str] = (),
    schema: object = None,
    allow_import: bool = False,
    **database: Unpack[DatabaseArguments],
) -> None:
    """Run an MCP server over stdio or loopback HTTP, and return when it is stopped.

    `tools` adds your own functions, and `only` narrows the list to some names. `schema` and the
    database arguments (`project`, `db_url`, `db_type`, `env_file`, `timeout`) are the defaults of
    each call. `allow_import` lets the server import the models that its project's settings name.
    """
    if unknown := sorted(database.keys() - DatabaseArguments.__annotations__.keys()):
        raise TypeError(f"serve() got an unexpected keyword argument {unknown[0]!r}")
    with _collector_paused():
        from smrt_diag.server.stdio import serve_stdio

    defaults = cast(SchemaArguments, database)
    defaults["schema"] = schema
    defaults["allow_import"] = "configured" if allow_import else "never"
    host = Host(project=project_root(database.get("project")), pinned=http, defaults=defaults)
    if http:
        from smrt_diag.server.loopback import serve_http

        serve_http(host, only, tools, port)
    else:
        serve_stdio(host, only, tools)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection while the SDK loads, which makes many objects and frees few."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
