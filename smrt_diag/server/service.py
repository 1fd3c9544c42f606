"""The tools that one server offers, and what it fixes for every call. No transport is known."""

import logging
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from smrt_diag.connection.settings import project_root
from smrt_diag.connection.trust import urls_chosen_remotely
from smrt_diag.envelope import Envelope
from smrt_diag.errors import ArgumentError, DiagError, as_diag_error
from smrt_diag.server.budget import Answer, as_answer, within_budget
from smrt_diag.server.workers import Workers
from smrt_diag.tools import table
from smrt_diag.tools.arguments import MAX_LIMIT

_ABSENT = (None, "")
_log = logging.getLogger("smrt_diag.server")


@dataclass(frozen=True, kw_only=True)
class Host:
    """What whoever starts a server chooses. If it is `pinned`, no caller can choose otherwise."""

    project: Path
    pinned: bool
    db_url: object = field(default=None, repr=False)
    db_type: str | None = None
    env_file: str | PathLike[str] | None = None
    timeout: float | None = None
    schema: object = field(default=None, repr=False)
    allow_import: bool = False


class ServedTool:
    """A tool as one host offers it."""

    def __init__(self, entry: table.Entry, host: Host) -> None:
        self.name, self._host, self._tool = entry.name, host, entry.load()
        self.description = self._tool.description or entry.summary
        self.read_only = self._tool.read_only
        self.is_static = "workspace" in entry.reads  # these have a budget of their own
        self._parameters = self._tool.signature.parameters
        # In a project's own tool, `schema` may mean anything.
        places = ("project", "db_url", "db_type", *(() if entry.is_own else ("schema",)))
        self._places = {n: self._parameters[n].wire_name for n in places if n in self._parameters}
        self.input_schema = self._tool.signature.json_schema()
        self.output_schema = self._tool.output_schema()
        self._adapt_input_schema()

    def can_pin(self, wire_names: Collection[str]) -> bool:
        return all(name in self._tool.signature.remote for name in wire_names)

    def answer(self, arguments: Mapping[str, Any], pins: Mapping[str, Any]) -> Answer:
        """Run the tool. `pins` are trusted arguments, by their JSON names."""
        chosen = {n: wire for n, wire in self._places.items() if arguments.get(wire) not in _ABSENT}
        try:
            fixed = self._from_host(arguments, chosen) | self._tool.signature.from_wire(pins)[0]
            call = partial(self._tool.call, arguments, **fixed, tenant_pinned="tenantId" in pins)
            with urls_chosen_remotely(bool(chosen)):
                answer = as_answer(call())
                if self.is_static:
                    return answer
                limit = self._page_size({**arguments, **pins})
                return within_budget(answer, lambda lower: call(limit=lower), limit)
        except Exception as error:
            return self.failure(error)

    def _page_size(self, arguments: Mapping[str, Any]) -> int:
        """Return the limit of this call, or 0 if it cannot be repeated with a lower one."""
        if not (self.read_only and "limit" in self._parameters):
            return 0
        limit = arguments.get("limit") or self._parameters["limit"].default
        return limit if isinstance(limit, int) else MAX_LIMIT

    def failure(self, error: Exception) -> Answer:
        return as_answer(self._tool.failure(error))

    def _adapt_input_schema(self) -> None:
        for name, wire_name in self._places.items():
            if self._host.pinned:
                self.input_schema["properties"].pop(wire_name, None)
            supplied = self._host.pinned or getattr(self._host, name) is not None
            if supplied and wire_name in self.input_schema.get("required", ()):
                self.input_schema["required"].remove(wire_name)

    def _from_host(self, arguments: Mapping[str, Any], chosen: dict[str, str]) -> dict[str, Any]:
        """Return the host's arguments, given the places that the caller has chosen itself."""
        host = self._host
        if host.pinned and chosen:
            name = next(iter(chosen.values()))
            raise ArgumentError(f"{name}: this server is pinned to one project and its database")
        fixed: dict[str, Any] = {"timeout": host.timeout, "allow_import": "never"}
        if "project" not in chosen or _is_folder(arguments[chosen["project"]], host.project):
            fixed["env_file"] = host.env_file
            fixed["allow_import"] = "configured" if host.allow_import else "never"
            fixed |= {n: getattr(host, n) for n in self._places if n not in chosen}
            if "db_url" in chosen:
                fixed.pop("db_type", None)
        if not host.pinned and self.is_static:
            fixed.pop("project", None)  # the current folder; one tool has a second name for it
        return {name: value for name, value in fixed.items() if value is not None}


class Service:
    def __init__(
        self, entries: Iterable[table.Entry], host: Host, only: Collection[str] = ()
    ) -> None:
        self.host = host
        self.workers = Workers()
        offered = {entry.name: entry for entry in entries}
        if unknown := sorted(set(only) - offered.keys()):
            names = ", ".join(sorted(offered))
            raise ArgumentError(f"--tools: this server has no tool {unknown[0]}; it has {names}")
        self.tools: dict[str, ServedTool] = {}
        for name in sorted(only or offered):
            try:
                self.tools[name] = ServedTool(offered[name], host)
            except Exception as error:  # one broken plug-in must not take the others with it
                _log.warning("the tool %s is left out: %s", name, as_diag_error(error))

    async def call(
        self, tool: ServedTool, arguments: Mapping[str, Any], pins: Mapping[str, Any]
    ) -> Answer:
        started = time.monotonic()
        try:
            answer = await self.workers.run(partial(tool.answer, arguments, pins))
        except DiagError as error:
            answer = tool.failure(error)
        outcome = "ok" if answer.envelope["ok"] else "failed"
        _log.debug("%s: %s in %.0f ms", tool.name, outcome, 1000 * (time.monotonic() - started))
        return answer


def runtime_entries(own: Iterable[table.OwnFunction]) -> list[table.Entry]:
    """Return what an HTTP host serves: the runtime tools and the project's own."""
    return [entry for entry in table.entries(own) if entry.over_http]


def unknown_tool(error: DiagError) -> Answer:
    return as_answer(Envelope(ok=False, diagnostics=[error.diagnostic()], data=None))


def _is_folder(given: object, folder: Path) -> bool:
    return isinstance(given, str) and project_root(given) == folder
