"""Who may see and call which tool. One decision serves listing and calling, and it fails closed."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from smrt_diag.codes import serving
from smrt_diag.errors import DiagError
from smrt_diag.server.service import ServedTool

if TYPE_CHECKING:
    from starlette.requests import Request

T = TypeVar("T")

DAY_MS = 86_400_000
_TENANT = "tenantId"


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
        """Say whether the list holds only what any anonymous caller may see anyway."""
        asked = self.cache_scope == "public" and self.public_catalog and self.permits is None
        allowed = [tool for tool in tools if _matches(tool.name, self.allowed)]
        return asked and all(self.is_public(t) and not t.can_pin([_TENANT]) for t in allowed)


class Access:
    """What the caller of one request may do. Without a policy, that is everything."""

    def __init__(
        self,
        tools: Mapping[str, ServedTool],
        policy: Policy | None = None,
        principal: Principal | None = None,
    ) -> None:
        self._tools, self._policy, self._principal = tools, policy, principal
        self._pins = {}
        if (
            principal
            and principal.tenant_id is not None
            and principal.allow_cross_tenant is not True
        ):
            self._pins = {_TENANT: str(principal.tenant_id)}

    @classmethod
    async def of(
        cls, request: "Request", tools: Mapping[str, ServedTool], policy: Policy | None
    ) -> "Access":
        if policy is None:
            return cls(tools)
        with suppress(Exception):
            principal = await _settled(policy.authenticate(request))
            if isinstance(principal, Principal | None):
                return cls(tools, policy, principal)
        return cls({}, policy)

    async def listed(self) -> list[ServedTool]:
        return [tool for tool in self._tools.values() if await self._sees(tool)]

    async def find(self, name: str) -> ServedTool:
        tool = self._tools.get(name)
        if tool is None or not await self._sees(tool):
            raise UnknownToolError
        return tool

    async def pins(self, tool: ServedTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Run the tool's assertion, and return the arguments that override the caller's."""
        assertion = self._policy.assertions.get(tool.name) if self._policy else None
        try:
            asked = assertion(MappingProxyType(arguments), self._principal) if assertion else None
            asked = await _settled(asked)
            pins = self._pins if asked is None else {**asked, **self._pins}
        except AccessDeniedError:
            raise
        except Exception:
            raise AccessDeniedError from None
        # A blank pin would filter nothing.
        if not tool.can_pin(pins) or any(map(_is_blank, pins.values())):
            raise AccessDeniedError
        return pins

    async def _sees(self, tool: ServedTool) -> bool:
        policy = self._policy
        if policy is None:
            return True
        if not _matches(tool.name, policy.allowed) or not tool.can_pin(self._pins):
            return False
        if self._principal is None and not policy.is_public(tool):
            return False
        if policy.permits is None:
            return True
        try:
            facts = ToolFacts(tool.name, tool.read_only)
            return await _settled(policy.permits(self._principal, facts)) is True
        except Exception:
            return False


async def _settled(result: T | Awaitable[T]) -> T:
    return await result if inspect.isawaitable(result) else result


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(re.fullmatch(re.escape(p).replace(r"\*", ".*"), name) for p in patterns)


def _is_blank(value: object) -> bool:
    return value in (None, [], ()) or (isinstance(value, str) and not value.strip())
