"""Every tool, declared once. The library, the command line and the servers all read this."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from smrt_diag.tools.tool import Tool

ENTRY_POINT_GROUP = "smrt_diag.tools"
ALL_TOOLS = "all"  # in place of a tool's name

# By the package that holds a framework's tools: what says whether a `Context`'s project uses it.
FRAMEWORKS = {"smrt": "smrt_diag.smrt.detection:is_smrt_project"}

OwnFunction = Callable[..., Any]
"""A project's own tool: a typed function, plain or decorated with `read_only`."""

Input = Literal["database", "schema", "manifests", "workspace"]


class Entry(NamedTuple):
    """A tool by name. Its function, and so its argument and result types, load on first use."""

    name: str
    summary: str
    module: str = ""  # under `smrt_diag`; empty for a project's own tool
    reads: tuple[Input, ...] = ()
    tables: tuple[str, ...] = ()  # it has nothing to say about a database without any of these
    function: str = ""  # default: the name in snake case
    over_http: bool = False  # an HTTP host serves only the tools about the running app
    question: str = ""  # what a server's instructions say that it answers
    load_own: Callable[[], OwnFunction] | None = None

    @property
    def function_name(self) -> str:
        return self.function or self.name.replace("-", "_")

    @property
    def framework(self) -> str | None:
        package = self.module.partition(".")[0]
        return package if package in FRAMEWORKS else None

    @property
    def is_own(self) -> bool:
        return self.load_own is not None

    @property
    def is_static(self) -> bool:
        """Whether it is a project tool: it keeps its own size budget, and its text is `data`."""
        return "workspace" in self.reads

    def load(self) -> "Tool[..., Any]":
        if self.load_own:
            from smrt_diag.tools.tool import OwnTool, Tool

            own = self.load_own()
            return own if isinstance(own, Tool) else OwnTool(own)
        built_in: Tool[..., Any] = resolve_name(f"smrt_diag.{self.module}:{self.function_name}")
        return built_in


def _reader(name: str, summary: str, *tables: str) -> Entry:
    """Return the entry of a tool that reads s-m-r-t's system tables."""
    return Entry(name, summary, "smrt.system_tables.tools", ("database",), tables, over_http=True)


def _workspace(name: str, summary: str) -> Entry:
    """Return the entry of a tool that reads only the files of an s-m-r-t project."""
    return Entry(name, summary, "smrt.workspace.tools", ("workspace",))


_ENTRIES = (
    Entry(
        "doctor",
        "Run every check, and rank the findings by harm.",
        "diagnosis.tools",
        reads=("database", "schema", "manifests"),
        over_http=True,
        question="What is wrong?",
    ),
    Entry(
        "migration-status",
        "Applied, failed and pending migrations.",
        "migrations.tools",
        reads=("database",),
        over_http=True,
        question="Which migrations are pending or have failed?",
    ),
    Entry(
        "migration-check",
        "What the pending migrations will do to this database.",
        "deploy.tools",
        reads=("database", "schema"),
        over_http=True,
        question="Will this migration fail, lose data or block writes?",
    ),
    Entry(
        "inspect-schema",
        "The live tables, with their columns, indexes and references.",
        "inspection.tools",
        reads=("database",),
        over_http=True,
        question="What is in a table, what refers to it, and which are biggest?",
    ),
    Entry(
        "check-fleet",
        "One of the checks, for many schemas or database files.",
        "fleet.tools",
        reads=("database", "schema"),
        question="Which tenants differ?",
    ),
    _reader(
        "job-health",
        "Failed and stuck jobs, and their workers.",
        "_smrt_jobs",
        "_smrt_job_events",
        "_smrt_workers",
    ),
    _reader("schedule-health", "Overdue and failing agent schedules.", "_smrt_agent_schedules"),
    _reader(
        "dispatch-health",
        "Dispatches and their subscriptions.",
        "_smrt_dispatch",
        "_smrt_dispatch_subscriptions",
    ),
    _reader("recent-changes", "A page of the change feed.", "_smrt_changes"),
    Entry(
        "registry-drift",
        "Stored class names that the code no longer has.",
        "smrt.system_tables.tools",
        reads=("database", "manifests"),
        over_http=True,
    ),
    Entry(
        "runtime-schema-diff",
        "The schema diff, in pages.",
        "diff.tools",
        reads=("database", "schema", "manifests"),
        function="schema_diff",
        over_http=True,
        question="Does the database match the code?",
    ),
    Entry(
        "runtime-registry",
        "The objects that the manifests declare.",
        "smrt.manifests.tools",
        reads=("manifests",),
        over_http=True,
    ),
    Entry(
        "runtime-object",
        "One declared object, with its DDL.",
        "smrt.manifests.tools",
        reads=("manifests",),
        over_http=True,
    ),
    Entry("runtime-check", "Check that the manifests boot cleanly.", "smrt.manifests.tools"),
    Entry(
        "describe",
        "Which project, database and schema are in use.",
        "about.tools",
        question="Which database and schema is this about?",
    ),
    Entry("config", "Resolved settings, with secrets removed.", "about.tools"),
    Entry(
        "explain",
        "Search the codes and the manual.",
        "about.tools",
        question="What does a code or word mean, and how is a change made safely?",
    ),
    _workspace("introspect-project", "The app's objects, from manifests or source."),
    _workspace("review-smrt-project", "Missing dependencies and manifests."),
    _workspace("generate-smrt-class", "TypeScript source for a new model class."),
    _workspace("check-knowledge-freshness", "Stale agent docs and manifests."),
    _workspace("reflect-knowledge", "The workspace's packages and their coverage."),
    _workspace("reflect-domain-knowledge", "The same, filtered, with artifact counts."),
    _workspace("build-context", "Context for a review or a design task."),
    _workspace("smrt-review", "Deprecated: build-context for a review."),
    _workspace("smrt-architecture", "Deprecated: build-context for a design."),
    _workspace("build-package-specialist-context", "Context for work on one package."),
    _workspace("list-agent-skills", "The bundled agent skills."),
    _workspace("get-agent-skill", "One bundled skill, as Markdown."),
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


def names_reading(source: Input) -> list[str]:
    """Return the built-in tools whose answers depend on an input."""
    return [entry.name for entry in _ENTRIES if source in entry.reads]


def entry_of(function: OwnFunction) -> Entry:
    """Name a function's tool after it: `open_orders` is `open-orders`."""
    summary = (function.__doc__ or "").strip().partition("\n")[0]
    name = function.__name__.replace("_", "-")
    return Entry(name, summary, over_http=True, load_own=lambda: function)


def _installed() -> dict[str, Entry]:
    from importlib.metadata import entry_points

    return {
        point.name: Entry(
            point.name, f"Provided by {point.module}.", over_http=True, load_own=point.load
        )
        for point in entry_points(group=ENTRY_POINT_GROUP)
    }
