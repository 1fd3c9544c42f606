"""Telling whether a project is an s-m-r-t project, for a server that lists only what applies."""

from contextlib import suppress

from smrt_diag.connection.context import Context
from smrt_diag.errors import DiagError
from smrt_diag.smrt.signs import PACKAGE_PREFIX, is_smrt_folder, mentions
from smrt_diag.smrt.system_tables.tables import SYSTEM_TABLES
from smrt_diag.sources.kinds import choose_source

# A workspace's own package.json often has no dependencies, but its members' have.
_MEMBER_PACKAGES = ("*/package.json", "apps/*/package.json", "packages/*/package.json")


def is_smrt_project(context: Context) -> bool:
    """Say whether the project has s-m-r-t's config, manifest, packages or tables."""
    members = (path for pattern in _MEMBER_PACKAGES for path in context.root.glob(pattern))
    return (
        is_smrt_folder(context.root)
        or _names_manifest(context)
        or any(mentions(path, PACKAGE_PREFIX) for path in members)
        or _has_system_tables(context)
    )


def _names_manifest(context: Context) -> bool:
    with suppress(DiagError):
        choice = choose_source(context)
        return choice.kind.name == "manifest" and choice.named.exists
    return False


def _has_system_tables(context: Context) -> bool:
    with suppress(DiagError), context.connect() as session:
        return bool(session.find_tables([spec.name for spec in SYSTEM_TABLES]))
    return False
