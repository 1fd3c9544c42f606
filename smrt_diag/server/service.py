"""The tools that one server offers, whatever its transport."""

import logging
import time
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Any

from smrt_diag.connection.context import Context
from smrt_diag.connection.trust import urls_chosen_remotely
from smrt_diag.errors import ArgumentError, DiagError, as_diag_error
from smrt_diag.server.host import Host
from smrt_diag.server.reply import Reply
from smrt_diag.server.workers import Workers
from smrt_diag.tools import table
from smrt_diag.tools.arguments import MAX_LIMIT
from smrt_diag.tools.budget import MAX_ANSWER_CHARS, within_budget
from smrt_diag.tools.signature import is_blank

TENANT_ARGUMENT = "tenantId"

# The arguments that say what a call is about. Both the host and the caller may have a value.
_TARGET_ARGUMENTS = ("project", "db_url", "db_type", "schema", "files")

_log = logging.getLogger("smrt_diag.server")


class ServedTool:
    """A tool as one host offers it."""

    def __init__(self, entry: table.Entry, host: Host) -> None:
        self._host = host
        self._tool = entry.load()
        self._parameters = self._tool.signature.parameters
        self._is_own = entry.is_own
        self._targets = {  # the JSON name of each, by its Python name
            name: self._parameters[name].wire_name
            for name in _TARGET_ARGUMENTS
            if name in self._parameters and self._is_shared(name)
        }
        self.name = entry.name
        self.description = self._tool.description or entry.summary
        self.read_only = self._tool.read_only
        self.is_static = entry.is_static
        self.question = entry.question
        self.framework = entry.framework
        self.condense = self._tool.condense
        self.input_schema = self._input_schema()
        # Every agent reads the general tools' schemas, whether it calls them or not.
        self.output_schema = self._tool.output_schema(with_rows=entry.framework is not None)

    def can_pin(self, wire_names: Collection[str]) -> bool:
        """Say whether the tool takes all of these arguments from a remote caller."""
        return all(name in self._tool.signature.remote for name in wire_names)

    def answer(self, arguments: Mapping[str, Any], pins: Mapping[str, Any]) -> Reply:
        """Run the tool, and reply within the size budget. A failure is a reply too.

        `arguments` are the caller's, and `pins` trusted ones that override them, by JSON name.
        """
        try:
            chosen = self._chosen_targets(arguments)
            pinned, _ = self._tool.signature.from_wire(pins)
            trusted = self._host_arguments(chosen) | pinned
            trusted["tenant_pinned"] = TENANT_ARGUMENT in pins
            with urls_chosen_remotely(bool(chosen)):
                return self._call_within_budget(arguments, trusted)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Reply:
        return Reply.of(self._tool.failure(error))

    def _is_shared(self, name: str) -> bool:
        """Say whether an argument means to this tool what it means to the host."""
        return not (self._is_own and name in ("schema", "files"))  # there they may mean anything

    def _input_schema(self) -> dict[str, Any]:
        """Return the tool's input schema, less what the host fixes or need not be told."""
        schema = self._tool.signature.json_schema()
        from_host = self._host.arguments_for({})
        for name, wire_name in self._targets.items():
            if self._host.pinned:
                schema["properties"].pop(wire_name, None)
            is_supplied = self._host.pinned or name in from_host
            if is_supplied and wire_name in schema.get("required", ()):
                schema["required"].remove(wire_name)
        return schema

    def _chosen_targets(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the target arguments that the caller gave, by their Python names."""
        chosen = {}
        for name, wire_name in self._targets.items():
            if is_blank(arguments.get(wire_name)) or arguments[wire_name] == []:
                continue
            if self._host.pinned:
                message = "this server is pinned to one project and its database"
                raise ArgumentError(f"{wire_name}: {message}")
            chosen[name] = arguments[wire_name]
        return chosen

    def _host_arguments(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        arguments = self._host.arguments_for(chosen)
        if self.is_static and not self._host.pinned:
            # The project is the current folder already, and a tool may have a second name for it.
            arguments.pop("project", None)
        return {name: value for name, value in arguments.items() if self._is_shared(name)}

    def _call_within_budget(self, arguments: Mapping[str, Any], trusted: dict[str, Any]) -> Reply:
        reply = Reply.of(self._tool.call(arguments, **trusted))
        if self.is_static or len(reply.text) <= MAX_ANSWER_CHARS:
            return reply

        def ask_again(limit: int) -> dict[str, Any]:
            return Reply.of(self._tool.call(arguments, **trusted | {"limit": limit})).envelope

        page_size = self._page_size(trusted.get("limit") or arguments.get("limit"))
        return Reply.of(within_budget(reply.envelope, page_size, ask_again))

    def _page_size(self, given: object) -> int | None:
        """Return the limit of a call, or None if it cannot be repeated with a lower one."""
        if not self.read_only or "limit" not in self._parameters:
            return None
        limit = given or self._parameters["limit"].default
        return limit if isinstance(limit, int) else MAX_LIMIT


class Service:
    """A host's tools by name, and the threads that run them.

    `only` narrows them to some names, or is ["all"]. Either way they are then all listed.
    """

    def __init__(
        self, entries: Iterable[table.Entry], host: Host, only: Collection[str] = ()
    ) -> None:
        self.host = host
        self.workers = Workers()
        self._lists_all = bool(only)
        self._frameworks: dict[str, bool] = {}
        only = () if table.ALL_TOOLS in only else only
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

    async def applicable(self, tools: list[ServedTool]) -> list[ServedTool]:
        """Leave out the tools of a framework that the project lacks. They can still be called."""
        if self._lists_all:
            return tools
        return [tool for tool in tools if not tool.framework or await self._uses(tool.framework)]

    async def _uses(self, framework: str) -> bool:
        if framework not in self._frameworks:
            is_used = resolve_name(table.FRAMEWORKS[framework])
            context = Context(**self.host.arguments_for({}))
            self._frameworks[framework] = await self.workers.run(partial(is_used, context))
        return self._frameworks[framework]

    async def call(
        self, tool: ServedTool, arguments: Mapping[str, Any], pins: Mapping[str, Any]
    ) -> Reply:
        """Run `ServedTool.answer` on a worker. Cancelling this stops the tool's query."""
        started = time.monotonic()
        try:
            reply = await self.workers.run(partial(tool.answer, arguments, pins))
        except DiagError as error:
            reply = tool.failure(error)
        outcome = "ok" if reply.envelope["ok"] else "failed"
        _log.debug("%s: %s in %.0f ms", tool.name, outcome, 1000 * (time.monotonic() - started))
        return reply


def http_entries(own: Iterable[table.OwnFunction]) -> list[table.Entry]:
    """Return what an HTTP host serves: the tools about the running app, and the project's own."""
    return [entry for entry in table.entries(own) if entry.over_http]
