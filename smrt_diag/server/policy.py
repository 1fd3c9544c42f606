"""Who may see and call which tool. One decision serves listing and calling, and it fails closed."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from smrt_diag.codes import serving
from smrt_diag.errors import DiagError
from smrt_diag.server.service import TENANT_ARGUMENT, ServedTool
from smrt_diag.tools.signature import is_blank

if TYPE_CHECKING:
    from starlette.requests import Request

T = TypeVar("T")

DAY_MS = 86_400_000


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who is calling. One with a `tenant_id` is pinned to it, unless `allow_cross_tenant`."""

    id: str | None = None
    tenant_id: str | None = None
    allow_cross_tenant: bool = False
    kind: str | None = None
    roles: Collection[str] = ()
    scopes: Collection[str] = ()


class ToolFacts(NamedTuple):
    """What a policy's `permits` is told about a tool."""

    name: str
    read_only: bool


class AccessDeniedError(DiagError):
    """Raised by an assertion to refuse a call. The caller sees this message and status."""

    code = serving.MCP_TOOL_ACCESS_DENIED

    def __init__(self, message: str = "access to this tool is denied", status: int = 403) -> None:
        super().__init__(message)
        self.status = status


class UnknownToolError(DiagError):
    """The tool does not exist, or is hidden from this caller."""

    code = serving.UNKNOWN_TOOL

    def __init__(self) -> None:
        super().__init__("no such tool")


Assertion = Callable[[Mapping[str, Any], Principal | None], Mapping[str, Any] | None]
"""Takes a call's arguments and its caller, and returns the arguments to pin, by JSON name."""


@dataclass(frozen=True)
class Policy:
    """The four gates, in order: `allowed`, `public`, `permits` and `assertions`.

    In patterns only `*` is special. Each callback may be async.
    """

    authenticate: "Callable[[Request], Principal | Awaitable[Principal | None] | None]"
    _: KW_ONLY
    allowed: Collection[str]
    public: Collection[str] = ()
    permits: Callable[[Principal | None, ToolFacts], bool | Awaitable[bool]] | None = None
    assertions: Mapping[str, Assertion] = field(default_factory=dict)
    cache_ttl_ms: int = DAY_MS
    cache_scope: Literal["private", "public"] = "private"
    public_catalog: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.allowed, str) or isinstance(self.public, str):
            raise TypeError("allowed and public are lists of patterns, not one string")
        if not isinstance(self.cache_ttl_ms, int) or self.cache_ttl_ms < 0:
            raise ValueError("cache_ttl_ms must be a whole number of at least 0")
        if self.cache_scope not in ("private", "public"):
            raise ValueError('cache_scope must be "private" or "public"')

    def is_public(self, tool: ServedTool) -> bool:
        return tool.read_only and _matches(tool.name, self.public)

    def may_share_catalog(self, tools: Collection[ServedTool]) -> bool:
        """Say whether a shared cache may keep the tool list: only if every caller sees it all."""
        if self.cache_scope != "public" or not self.public_catalog or self.permits is not None:
            return False
        allowed = [tool for tool in tools if _matches(tool.name, self.allowed)]
        return all(self.is_public(tool) and not tool.can_pin([TENANT_ARGUMENT]) for tool in allowed)


class Access:
    """What the caller of one request may do. Without a policy, that is everything."""

    def __init__(
        self,
        tools: Mapping[str, ServedTool],
        policy: Policy | None = None,
        principal: Principal | None = None,
    ) -> None:
        self._tools = tools
        self._policy = policy
        self._principal = principal
        self._tenant_pins = _tenant_pins(principal)

    @classmethod
    async def of(
        cls, request: "Request", tools: Mapping[str, ServedTool], policy: Policy | None
    ) -> "Access":
        """Authenticate a request. If that fails in any way, its caller sees no tool."""
        if policy is None:
            return cls(tools)
        with suppress(Exception):
            principal = await _awaited(policy.authenticate(request))
            if isinstance(principal, Principal | None):
                return cls(tools, policy, principal)
        return cls({}, policy)

    @property
    def owner(self) -> str | None:
        """Who a task of this caller belongs to, or None for a caller who has no identity."""
        if self._policy is None:
            return "whoever holds the token"
        principal = self._principal
        if principal is None or is_blank(principal.id):
            return None
        return json.dumps([principal.tenant_id, principal.id], default=str)

    async def listed(self) -> list[ServedTool]:
        """Return the tools that this caller may see."""
        return [tool for tool in self._tools.values() if await self._may_see(tool)]

    async def find(self, name: str) -> ServedTool:
        """Return a tool. Raises `UnknownToolError` alike for a hidden one and an absent one."""
        tool = self._tools.get(name)
        if tool is None or not await self._may_see(tool):
            raise UnknownToolError
        return tool

    async def pins(self, tool: ServedTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Run the tool's assertion, and return the arguments that override the caller's.

        Raises `AccessDeniedError` if it refuses or fails, or if a pin would have no effect.
        """
        assertion = self._policy.assertions.get(tool.name) if self._policy else None
        try:
            asserted = None
            if assertion:
                asserted = await _awaited(assertion(MappingProxyType(arguments), self._principal))
            pins = self._tenant_pins if asserted is None else {**asserted, **self._tenant_pins}
        except AccessDeniedError:
            raise
        except Exception:
            raise AccessDeniedError from None
        if not tool.can_pin(pins) or any(map(_filters_nothing, pins.values())):
            raise AccessDeniedError
        return pins

    async def _may_see(self, tool: ServedTool) -> bool:
        policy = self._policy
        if policy is None:
            return True
        if not _matches(tool.name, policy.allowed) or not tool.can_pin(self._tenant_pins):
            return False
        if self._principal is None and not policy.is_public(tool):
            return False
        if policy.permits is None:
            return True
        try:
            facts = ToolFacts(tool.name, tool.read_only)
            return await _awaited(policy.permits(self._principal, facts)) is True
        except Exception:
            return False


def _tenant_pins(principal: Principal | None) -> dict[str, Any]:
    """Return the argument that holds a principal to its tenant, if it is held to one."""
    if principal is None or principal.tenant_id is None or principal.allow_cross_tenant is True:
        return {}
    return {TENANT_ARGUMENT: str(principal.tenant_id)}


async def _awaited(result: T | Awaitable[T]) -> T:
    """Return the result of a callback that may be async."""
    return await result if inspect.isawaitable(result) else result


def _matches(name: str, patterns: Collection[str]) -> bool:
    """Say whether a name matches any of the patterns, in which only `*` is special."""
    return any(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), name) for pattern in patterns)


def _filters_nothing(value: object) -> bool:
    return is_blank(value) or value in ([], ())
