"""Telling from a folder's files, without loading any, that it is an s-m-r-t project's."""

from contextlib import suppress
from pathlib import Path

from smrt_diag.connection.config_files import SMRT_CONFIG
from smrt_diag.errors import DiagError
from smrt_diag.system.textfiles import read_text

PROJECT_MANIFESTS = (".smrt/manifest.json", "dist/manifest.json", "src/manifest/manifest.json")
PACKAGE_PREFIX = '"@happyvertical/smrt'


def is_smrt_folder(root: Path) -> bool:
    """Say whether a folder has s-m-r-t's config, a manifest, or one of its packages."""
    return (
        SMRT_CONFIG.find(root) is not None
        or (root / PROJECT_MANIFESTS[0]).exists()
        or mentions(root / "package.json", PACKAGE_PREFIX)
        # Bundlers and web apps have a `dist/manifest.json` of their own.
        or any(mentions(root / place, '"objects"') for place in PROJECT_MANIFESTS[1:])
    )


def mentions(path: Path, words: str) -> bool:
    with suppress(DiagError):
        return words in read_text(path, path.name)
    return False
