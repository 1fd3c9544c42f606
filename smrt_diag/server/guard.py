"""What an HTTP request must show before any tool is looked up."""

import hmac
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.requests import Request

TOKEN_VARIABLE = "SMRT_DEV_MCP_TOKEN"

# A host and port, as in a Host header: `name`, `name:80` or `[::1]:80`.
_AUTHORITY = r"(?:\[(?P<ipv6>[\da-f:]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?"


class RefusalError(Exception):
    """A request is answered with this HTTP status and message, and no tool runs."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Guard:
    """Checks a request's peer, its Host and Origin headers, and its bearer token."""

    token: str | None = field(default=None, repr=False)  # default: the variable's, at each request
    needs_token: bool = True
    allowed_hosts: Collection[str] = ()  # besides loopback; with any, the peer may be remote

    def check(self, request: "Request") -> None:
        """Raise `RefusalError` unless the request may go on."""
        peer = request.client.host if request.client else ""
        if not self.allowed_hosts and not is_loopback(peer):
            raise RefusalError(403, "only this machine may connect")
        hosts = request.headers.getlist("host")
        if len(hosts) != 1 or not self._names_allowed_host(_AUTHORITY, hosts[0]):
            raise RefusalError(403, "the Host header is not allowed")
        for origin in request.headers.getlist("origin"):
            if not self._names_allowed_host(f"https?://{_AUTHORITY}", origin):
                raise RefusalError(403, "the Origin header is not allowed")
        if self.needs_token:
            self._check_token(request.headers.get("authorization", ""))

    def _names_allowed_host(self, pattern: str, header: str) -> bool:
        found = re.fullmatch(pattern, header.lower())
        name = (found["ipv6"] or found["name"]) if found else ""
        return is_loopback(name) or name in map(str.lower, self.allowed_hosts)

    def _check_token(self, header: str) -> None:
        token = os.environ.get(TOKEN_VARIABLE, "") if self.token is None else self.token
        expected = token.strip()
        if not expected:
            raise RefusalError(503, f"set {TOKEN_VARIABLE} in the app's environment")
        scheme, _, given = header.partition(" ")
        matches = hmac.compare_digest(given.strip().encode("latin-1"), os.fsencode(expected))
        if scheme.lower() != "bearer" or not matches:
            raise RefusalError(401, "the bearer token is missing or wrong")


def is_loopback(host: str) -> bool:
    """Say whether a name or address is this machine's, without looking it up."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return (mapped or address).is_loopback
