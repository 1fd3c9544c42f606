"""The databases that a list of URLs and globs names."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from smrt_diag.connection.context import Context
from smrt_diag.connection.urls import is_unset
from smrt_diag.errors import ArgumentError, DiagError

_SIDECARS = ("-wal", "-shm", "-journal", ".wal")


class Member(NamedTuple):
    name: str  # safe to show
    context: Context


def is_glob(url: object, context: Context) -> bool:
    """Say whether a value is a pattern of files. A URL has a colon, and libpq's keywords a `=`."""
    if not isinstance(url, str) or ":" in url[2:] or "=" in url:
        return False
    return any(sign in url for sign in "*?[") and not os.path.lexists(context.root / url)


def members(context: Context, urls: object) -> list[Member]:
    """Return each database once, in order. With no URL it is the project's own."""
    given = urls if isinstance(urls, list | tuple) else [urls]
    found: dict[object, Member] = {}
    for number, url in enumerate(given, start=1):
        # As when a secret is not set. The project's own database would be checked in its place.
        if len(given) > 1 and is_unset(url):
            raise ArgumentError(f"dbUrl: number {number} of {len(given)} names no database")
        for name, each in _files(str(url), context) if is_glob(url, context) else [("", url)]:
            member = context.for_database(each)
            found.setdefault(each, Member(name or _label(member, len(found) + 1), member))
    names = [member.name for member in found.values()]
    if len(set(names)) == len(names):
        return list(found.values())
    return [m._replace(name=f"{n}: {m.name}") for n, m in enumerate(found.values(), start=1)]


def _files(pattern: str, context: Context) -> Iterator[tuple[str, object]]:
    expanded = os.path.expanduser(pattern)  # noqa: PTH111 - Path's raises for ~nobody
    names = sorted(glob.glob(expanded, root_dir=context.root, recursive=True))  # noqa: PTH207
    files = [n for n in names if not n.endswith(_SIDECARS) and not (context.root / n).is_dir()]
    if not files:
        raise ArgumentError("dbUrl: no file matches the glob")
    shared = os.path.commonpath([Path(name).parent for name in files]) or os.curdir
    for name in files:
        yield os.path.relpath(name, shared), (context.root / name).resolve()


def _label(member: Context, position: int) -> str:
    try:
        return member.database.target.display_url
    except DiagError:  # told when its turn comes; its text may hold a password
        return f"database {position}"
