"""Where an app that runs s-m-r-t's `local` profile keeps its database."""

import hashlib
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import is_present
from smrt_diag.errors import NoDatabaseError
from smrt_diag.smrt.manifests.packages import package_name

_DATA_FOLDER = "SMRT_DATA_DIR"
_APP_ID = "SMRT_APP_ID"
_VALID_ID = re.compile(r"[a-z0-9][a-z0-9.-]{0,62}")
_SLUG_LENGTH = 52
_DIGEST_LENGTH = 10


def local_database(root: Path, environment: Environment) -> Path | None:
    """Return the app's `application.sqlite`, if it has made one."""
    if unread := environment.unread_setting([_DATA_FOLDER, _APP_ID]):
        file_name, name = unread
        raise NoDatabaseError(
            f"{file_name} sets {name}, but is read only with --env-file {file_name}"
        )
    variables = environment.variables
    if variables.get(_DATA_FOLDER):
        folder = root / variables[_DATA_FOLDER]
    elif app_id := _app_id(root, variables):
        folder = root / _data_home(variables) / app_id
    else:
        return None
    path = folder / "application.sqlite"
    return path if is_present(path) else None


def _app_id(root: Path, variables: Mapping[str, str]) -> str | None:
    """Return the name of the app's folder: the one that is set, or else its package's, encoded."""
    if explicit := variables.get(_APP_ID, "").strip().lower():
        return explicit if _VALID_ID.fullmatch(explicit) else None
    name = (package_name(root) or "").strip()
    if not name or _VALID_ID.fullmatch(name.lower()):
        return name.lower()
    slug = re.sub(r"[^a-z0-9.-]+", "-", name.lower()).strip(".-")[:_SLUG_LENGTH].rstrip(".-")
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return f"{slug or 'app'}-{digest}"


def _data_home(variables: Mapping[str, str]) -> Path:
    platform = sys.platform
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    if platform == "win32":
        return Path(variables.get("LOCALAPPDATA") or variables.get("APPDATA") or Path.home())
    return Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
