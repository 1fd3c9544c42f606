"""Every tool, declared once. The library, the command line and the servers all read this."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from smrt_diag.tools.tool import Tool

ENTRY_POINT_GROUP = "smrt_diag.tools"

OwnFunction = Callable[..., Any]
"""A project's own tool: a typed function, plain or decorated with `read_only`."""


class Entry(NamedTuple):
    """A tool by name. Its function, and so its argument and result types, load on first use."""

    name: str
    package: str  # empty for a project's own tool
    summary: str
    function: str = ""  # in the package's `tools` module; default: the name in snake case
    load_own: Callable[[], OwnFunction] | None = None

    @property
    def function_name(self) -> str:
        return self.function or self.name.replace("-", "_")

    def load(self) -> "Tool[..., Any]":
        if self.load_own:
            from smrt_diag.tools.tool import OwnTool, Tool

            own = self.load_own()
            return own if isinstance(own, Tool) else OwnTool(own)
        module = import_module(f"smrt_diag.{self.package}.tools")
        built_in: Tool[..., Any] = getattr(module, self.function_name)
        return built_in


_ENTRIES = (
    Entry("doctor", "smrt.system_tables", "Run every check, and rank the findings by harm."),
    Entry("migration-status", "smrt.system_tables", "Applied, failed and pending migrations."),
    Entry("job-health", "smrt.system_tables", "Failed and stuck jobs, and their workers."),
    Entry("schedule-health", "smrt.system_tables", "Overdue and failing agent schedules."),
    Entry("dispatch-health", "smrt.system_tables", "Dispatches and their subscriptions."),
    Entry("recent-changes", "smrt.system_tables", "A page of the change feed."),
    Entry(
        "registry-drift", "smrt.system_tables", "Stored class names that the code no longer has."
    ),
    Entry("runtime-schema-diff", "diff", "The schema diff, in pages.", "schema_diff"),
    Entry("runtime-registry", "smrt.manifests", "The objects that the manifests declare."),
    Entry("runtime-object", "smrt.manifests", "One declared object, with its DDL."),
    Entry("runtime-check", "smrt.manifests", "Check that the manifests boot cleanly."),
    Entry("describe", "about", "Which project, database and schema are in use."),
    Entry("config", "about", "Resolved settings, with secrets removed."),
    Entry("explain", "about", "What a code means, and what is not checked."),
    Entry("introspect-project", "smrt.workspace", "The app's objects, from manifests or source."),
    Entry("review-smrt-project", "smrt.workspace", "Missing dependencies and manifests."),
    Entry("generate-smrt-class", "smrt.workspace", "TypeScript source for a new model class."),
    Entry("check-knowledge-freshness", "smrt.workspace", "Stale agent docs and manifests."),
    Entry("reflect-knowledge", "smrt.workspace", "The workspace's packages and their coverage."),
    Entry(
        "reflect-domain-knowledge", "smrt.workspace", "The same, filtered, with artifact counts."
    ),
    Entry("build-context", "smrt.workspace", "Context for a review or a design task."),
    Entry("smrt-review", "smrt.workspace", "Deprecated: build-context for a review."),
    Entry("smrt-architecture", "smrt.workspace", "Deprecated: build-context for a design."),
    Entry("build-package-specialist-context", "smrt.workspace", "Context for work on one package."),
    Entry("list-agent-skills", "smrt.workspace", "The bundled agent skills."),
    Entry("get-agent-skill", "smrt.workspace", "One bundled skill, as Markdown."),
)

BUILT_IN = {entry.name: entry for entry in _ENTRIES}


def find(name: str) -> Entry | None:
    """Return a built-in or installed tool. A built-in name cannot be taken over."""
    return BUILT_IN.get(name) or _installed().get(name)


def entries(own: Iterable[OwnFunction] = ()) -> list[Entry]:
    """Return the built-in tools, the installed ones, and those given here."""
    found = BUILT_IN | {name: entry for name, entry in _installed().items() if name not in BUILT_IN}
    for entry in map(entry_of, own):
        if entry.name in BUILT_IN:
            raise ValueError(f"{entry.name} is the name of a built-in tool")
        found[entry.name] = entry
    return list(found.values())


def entry_of(function: OwnFunction) -> Entry:
    """Name a function's tool after it: `open_orders` is `open-orders`."""
    summary = (function.__doc__ or "").strip().partition("\n")[0]
    return Entry(function.__name__.replace("_", "-"), "", summary, load_own=lambda: function)


def _installed() -> dict[str, Entry]:
    from importlib.metadata import entry_points

    return {
        point.name: Entry(point.name, "", f"Provided by {point.module}.", load_own=point.load)
        for point in entry_points(group=ENTRY_POINT_GROUP)
    }
