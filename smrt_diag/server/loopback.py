"""The standalone HTTP host, which listens on this machine only."""

import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

import uvicorn

from smrt_diag.errors import ArgumentError
from smrt_diag.server.asgi import HttpApp
from smrt_diag.server.guard import TOKEN_VARIABLE, Guard
from smrt_diag.server.host import Host
from smrt_diag.server.service import Service, http_entries
from smrt_diag.tools.table import OwnFunction

ADDRESS = "127.0.0.1"

_TOKEN_BYTES = 24
_MAX_CONNECTIONS = 512
# Longer than clients keep an idle connection, so that none is closed under a new request.
_KEEP_ALIVE_SECONDS = 75


def serve_http(host: Host, only: Collection[str], own: Iterable[OwnFunction], port: int) -> None:
    """Serve until interrupted. Port 0 is any free one."""
    supplied = os.environ.get(TOKEN_VARIABLE)
    if supplied is not None and not supplied.strip():
        raise ArgumentError(f"{TOKEN_VARIABLE} is empty; unset it to have a token made")
    token = supplied or secrets.token_urlsafe(_TOKEN_BYTES)
    service = Service(http_entries(own), host, only)
    config = uvicorn.Config(
        HttpApp(service, Guard(token), json_routes=False),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    with _listen(port) as listener, _stopping_on_signals(server):
        if supplied is None:
            print(f"smrt-diag: bearer token: {token}", file=sys.stderr)
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/mcp"
        print(f"smrt-diag: listening on {url}", file=sys.stderr, flush=True)
        server.run([listener])
    service.workers.close()


@contextmanager
def _stopping_on_signals(server: uvicorn.Server) -> Iterator[None]:
    """Handle signals as uvicorn will, from before anyone is told that the server is there."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    earlier = {number: signal.signal(number, server.handle_exit) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ArgumentError(f"--port: cannot listen on {port}: {cause}") from None
    # Without this each answer waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
