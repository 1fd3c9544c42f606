"""Read-only database diagnostics: does the database match the code, and what is wrong with it?

Each tool is a function that returns an `Envelope`. Everything loads on first use.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "AccessDeniedError",
    "Envelope",
    "Policy",
    "Principal",
    "Tasks",
    "ToolFacts",
    "assert_migrations_safe",
    "assert_no_drift",
    "build_context",
    "build_package_specialist_context",
    "check_fleet",
    "check_knowledge_freshness",
    "config",
    "describe",
    "dev_plane",
    "dispatch_health",
    "doctor",
    "explain",
    "generate_smrt_class",
    "get_agent_skill",
    "inspect_schema",
    "introspect_project",
    "job_health",
    "list_agent_skills",
    "migration_check",
    "migration_status",
    "read_only",
    "recent_changes",
    "reflect_domain_knowledge",
    "reflect_knowledge",
    "registry_drift",
    "review_smrt_project",
    "runtime_check",
    "runtime_object",
    "runtime_registry",
    "schedule_health",
    "schema_diff",
    "serve",
    "smrt_architecture",
    "smrt_review",
]

_MODULES = {
    "AccessDeniedError": "server.policy",
    "Envelope": "envelope",
    "Policy": "server.policy",
    "Principal": "server.policy",
    "Tasks": "server.tasks.settings",
    "ToolFacts": "server.policy",
    "assert_migrations_safe": "deploy.testing",
    "assert_no_drift": "diff.testing",
    "dev_plane": "server.plane",
    "read_only": "tools.tool",
    "serve": "server.run",
}

if TYPE_CHECKING:
    from smrt_diag.about.tools import config, describe, explain
    from smrt_diag.deploy.testing import assert_migrations_safe
    from smrt_diag.deploy.tools import migration_check
    from smrt_diag.diagnosis.tools import doctor
    from smrt_diag.diff.testing import assert_no_drift
    from smrt_diag.diff.tools import schema_diff
    from smrt_diag.envelope import Envelope
    from smrt_diag.fleet.tools import check_fleet
    from smrt_diag.inspection.tools import inspect_schema
    from smrt_diag.migrations.tools import migration_status
    from smrt_diag.server.plane import dev_plane
    from smrt_diag.server.policy import AccessDeniedError, Policy, Principal, ToolFacts
    from smrt_diag.server.run import serve
    from smrt_diag.server.tasks.settings import Tasks
    from smrt_diag.smrt.manifests.tools import runtime_check, runtime_object, runtime_registry
    from smrt_diag.smrt.system_tables.tools import (
        dispatch_health,
        job_health,
        recent_changes,
        registry_drift,
        schedule_health,
    )
    from smrt_diag.smrt.workspace.tools import (
        build_context,
        build_package_specialist_context,
        check_knowledge_freshness,
        generate_smrt_class,
        get_agent_skill,
        introspect_project,
        list_agent_skills,
        reflect_domain_knowledge,
        reflect_knowledge,
        review_smrt_project,
        smrt_architecture,
        smrt_review,
    )
    from smrt_diag.tools.tool import read_only
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(f"smrt_diag.{_MODULES[name]}"), name)
        # `from smrt_diag import x` asks here before it imports a submodule: spare that the search.
        if name in __all__ or not (name.startswith("_") or find_spec(f"smrt_diag.{name}")):
            catalog = import_module("smrt_diag.tools.table")
            for entry in catalog.BUILT_IN.values() if name in __all__ else catalog.entries():
                if entry.function_name == name:
                    return entry.load()
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
