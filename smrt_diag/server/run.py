"""Starting a server from the command line or the library."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

from smrt_diag.connection.settings import project_root
from smrt_diag.tools.table import OwnFunction


def serve(
    *,
    http: bool = False,
    port: int = 0,
    tools: Iterable[OwnFunction] = (),
    only: Collection[str] = (),
    project: str | PathLike[str] | None = None,
    db_url: object = None,
    db_type: str | None = None,
    env_file: str | PathLike[str] | None = None,
    timeout: float | None = None,
    schema: object = None,
    allow_import: bool = False,
) -> None:
    """Run an MCP server as this process's job, over stdio or loopback HTTP, until it is stopped.

    `tools` adds your own functions, and `only` narrows the catalog to some names.
    """
    with _collector_paused():
        from smrt_diag.server.service import Host
        from smrt_diag.server.stdio import serve_stdio

    host = Host(
        project=project_root(project),
        pinned=http,
        db_url=db_url,
        db_type=db_type,
        env_file=env_file,
        timeout=timeout,
        schema=schema,
        allow_import=allow_import,
    )
    if http:
        from smrt_diag.server.loopback import serve_http

        serve_http(host, only, tools, port)
    else:
        serve_stdio(host, only, tools)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Spare the SDK's import the collector's passes: all that it builds stays for good."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
