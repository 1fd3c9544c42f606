"""Calling a running app's plane. The token goes to this machine only: no proxy, no redirect."""

import json
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from smrt_diag.codes import serving
from smrt_diag.errors import DiagError
from smrt_diag.server.guard import TOKEN_VARIABLE, is_loopback

_WAIT_SECONDS = 120
_MAX_ANSWER_BYTES = 2**26
_CONNECTIONS: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}


class PlaneError(DiagError):
    code = serving.DEV_PLANE_ERROR


def call_plane(url: str, token: str, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Call a tool of the plane mounted at `url`, and return its envelope or raise `PlaneError`."""
    connection, base = _connection(url.strip())
    token = token.strip()
    if not token or not token.isprintable():
        raise PlaneError(f"the plane needs its token: set {TOKEN_VARIABLE} or pass --token")
    headers = {"Authorization": f"Bearer {token}".encode(), "Content-Type": b"application/json"}
    try:
        with closing(connection):
            connection.request("POST", f"{base}/{quote(tool, '')}", json.dumps(arguments), headers)
            response = connection.getresponse()
            body = _json_object(response.read(_MAX_ANSWER_BYTES))
    except (OSError, HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise PlaneError(f"cannot reach the plane on port {connection.port}: {cause}") from None
    if response.status != 200:
        detail = body.get("error", response.reason)
        reason = detail.get("message") if isinstance(detail, dict) else detail
        raise PlaneError(f"the plane answered {response.status}: {str(reason)[:200]}")
    if "ok" not in body:
        raise PlaneError("the answer is no envelope; the URL must be where the plane is mounted")
    return body


def _connection(url: str) -> tuple[HTTPConnection, str]:
    """Return an unopened connection to a loopback URL, and the URL's path."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme in _CONNECTIONS and is_loopback(host) and "@" not in parts.netloc:
            connection_class = _CONNECTIONS[parts.scheme]
            connection = connection_class(
                host, parts.port or connection_class.default_port, timeout=_WAIT_SECONDS
            )
            return connection, quote(parts.path.rstrip("/"), "/%")
    raise PlaneError("the plane's URL must be on this machine, as http://127.0.0.1:8000/api/_dev")


def _json_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(body), dict):
            return parsed
    return {}
