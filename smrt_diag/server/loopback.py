"""The standalone HTTP host, which listens on this machine only."""

import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Collection, Iterable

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
    if threading.current_thread() is threading.main_thread():
        # As uvicorn will, but before anyone is told that the server is there to be stopped.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
    with _listen(port) as listener:
        if supplied is None:
            print(f"smrt-diag: bearer token: {token}", file=sys.stderr)
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/mcp"
        print(f"smrt-diag: listening on {url}", file=sys.stderr, flush=True)
        server.run([listener])
    service.workers.close()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ArgumentError(f"--port: cannot listen on {port}: {cause}") from None
    # Without this each answer waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
