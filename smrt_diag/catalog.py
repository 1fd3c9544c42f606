"""Every tool, declared once. The library, the command line and the servers all read this."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from smrt_diag.tool import Tool


class Entry(NamedTuple):
    """A tool by name. Its function, and so its argument and result types, load on first use."""

    name: str
    package: str
    summary: str
    function: str = ""  # in the package's `tools` module; default: the name in snake case

    @property
    def function_name(self) -> str:
        return self.function or self.name.replace("-", "_")

    def load(self) -> "Tool[..., Any]":
        found: Tool[..., Any] = getattr(
            import_module(f"smrt_diag.{self.package}.tools"), self.function_name
        )
        return found


_ENTRIES = (
    Entry("doctor", "health", "Run every check, and rank the findings by harm."),
    Entry("migration-status", "health", "Applied, failed and pending migrations."),
    Entry("job-health", "health", "Failed and stuck jobs, and their workers."),
    Entry("schedule-health", "health", "Overdue and failing agent schedules."),
    Entry("dispatch-health", "health", "Dispatches and their subscriptions."),
    Entry("recent-changes", "health", "A page of the change feed."),
    Entry("registry-drift", "health", "Stored class names that the code no longer has."),
    Entry("runtime-schema-diff", "schema", "The schema diff, in pages.", "schema_diff"),
    Entry("runtime-registry", "registry", "The objects that the manifests declare."),
    Entry("runtime-object", "registry", "One declared object, with its DDL."),
    Entry("runtime-check", "registry", "Check that the manifests boot cleanly."),
    Entry("describe", "about", "Which project, database and schema are in use."),
    Entry("config", "about", "Resolved settings, with secrets removed."),
    Entry("explain", "about", "What a code means, and what is not checked."),
    Entry("introspect-project", "project", "The app's objects, from manifests or source."),
    Entry("review-smrt-project", "project", "Missing dependencies and manifests."),
    Entry("generate-smrt-class", "project", "TypeScript source for a new model class."),
    Entry("check-knowledge-freshness", "project", "Stale agent docs and manifests."),
    Entry("reflect-knowledge", "project", "The workspace's packages and their coverage."),
    Entry("reflect-domain-knowledge", "project", "The same, filtered, with artifact counts."),
    Entry("build-context", "project", "Context for a review or a design task."),
    Entry("smrt-review", "project", "Deprecated: build-context for a review."),
    Entry("smrt-architecture", "project", "Deprecated: build-context for a design."),
    Entry("build-package-specialist-context", "project", "Context for work on one package."),
    Entry("list-agent-skills", "project", "The bundled agent skills."),
    Entry("get-agent-skill", "project", "One bundled skill, as Markdown."),
)

BUILT_IN = {entry.name: entry for entry in _ENTRIES}
