"""Where an answer's facts come from, in s-m-r-t's labels."""

from typing import NotRequired

from typing_extensions import TypedDict

STATIC = "static"
LIVE_DATABASE = "runtime (live DB)"
MANIFEST = "declared (manifest)"
SOURCE_SCAN = "declared (source)"
BOOTED_REGISTRY = "booted (registry)"
APP_REGISTRY = "live (app registry)"


class DatabaseHeader(TypedDict):
    """The first keys of every answer about a database."""

    provenance: str
    connected: bool
    connectionSource: NotRequired[str]
    connectionOrigin: NotRequired[str]
    databaseType: NotRequired[str]
    displayUrl: NotRequired[str]
    snapshot: NotRequired[bool]


def not_connected() -> DatabaseHeader:
    return {"provenance": STATIC, "connected": False}
