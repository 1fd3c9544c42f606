"""Telling whether a project is an s-m-r-t project, for a server that lists only what applies."""

from contextlib import suppress
from pathlib import Path

from smrt_diag.connection.config_files import SMRT_CONFIG
from smrt_diag.connection.context import Context
from smrt_diag.errors import DiagError
from smrt_diag.smrt.system_tables.tables import SYSTEM_TABLES
from smrt_diag.sources.kinds import choose_source
from smrt_diag.system.textfiles import read_text

# A workspace's own package.json often has no dependencies, but its members' have.
_PACKAGE_FILES = (
    "package.json",
    "*/package.json",
    "apps/*/package.json",
    "packages/*/package.json",
)
_PACKAGE_PREFIX = '"@happyvertical/smrt'


def is_smrt_project(context: Context) -> bool:
    """Say whether the project has s-m-r-t's config, manifest, packages or tables."""
    root = context.root
    return (
        SMRT_CONFIG.find(root) is not None
        or _has_manifest(context)
        or _depends_on_smrt(root)
        or _has_system_tables(context)
    )


def _has_manifest(context: Context) -> bool:
    # Any app may have a dist/manifest.json; one that is s-m-r-t's comes with the dependency.
    if (context.root / ".smrt/manifest.json").is_file():
        return True
    with suppress(DiagError):
        choice = choose_source(context)
        return choice.kind.name == "manifest" and choice.named.exists
    return False


def _depends_on_smrt(root: Path) -> bool:
    for pattern in _PACKAGE_FILES:
        for path in root.glob(pattern):
            with suppress(DiagError):
                if _PACKAGE_PREFIX in read_text(path, path.name):
                    return True
    return False


def _has_system_tables(context: Context) -> bool:
    with suppress(DiagError), context.connect() as session:
        return bool(session.find_tables([spec.name for spec in SYSTEM_TABLES]))
    return False
