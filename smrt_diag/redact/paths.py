"""Local paths, which give away user names and a machine's layout. The file's name stays."""

import re

from smrt_diag.redact.rules import Rule, compiled, text_before

_SYSTEM_FOLDERS = frozenset(
    """home Users root tmp var usr opt srv mnt etc private Volumes Library Applications nix snap
    proc run work workspace workspaces builds github __w scratch vercel""".split()  # noqa: SIM905
)
# A known extension or a hidden file, perhaps with a line number; or a folder of packages.
_FILE_ENDING = (
    r"(?i)(?:\.(?:[cm]?[jt]sx?|svelte|vue|py[ci]?|sql|db3?|sqlite3?|d(?:uck)?db|wal|log|env|toml|ini"
    r"|ya?ml|json|csv|parquet|pem|key|crt|conf|sock|sh|so|go|rb|rs|md|txt|tmp|bak"
    r"|dump|gz|tar|xlsx)(?:-\w+)?"
    r"|/\.\w+|PGSQL\.\d+)(?::\d+){0,2}[.:]?$|/(?:node_modules|site-packages)/"
)
# The path of a URL looks like a file's, and must stay.
_ROUTE = r"/(?:api|v\d+|\.well-known|_\w*|static|assets)/(?!.*:\d+$)"
_BEFORE_ROUTE = r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|[Rr]oute:?) [\"'`]?$"
_BEFORE_FILE = r"(?:open|mkdir|scandir|stat|unlink|directory:?|[Ff]ile|denied:|cwd:?) [\"']?$|://?$"

# One character of a file's or folder's name.
_PART = r"[^\s/\\\"'`<>|()\[\]{},;*?]"
# A folder's name may be two words or several capitalised ones; in quotes, it may be more.
_FOLDER = (
    rf"{_PART}{{1,255}}+(?: (?:[A-Z\d]{_PART}{{0,64}}+|\(x86\)|-)){{0,4}}"
    r"|\w{1,64}+ [\w-]{1,64}+"
)
_SPACED_FOLDER = rf"{_PART}{{1,255}}+(?: {_PART}{{1,64}}+){{0,6}}"
# As web frameworks name them: `[id]`, `(admin)`.
_ROUTE_FOLDER = r"[(\[]{1,2}[\w.=-]{1,64}[)\]]{1,2}"


def _path_pattern(start: str, separator: str) -> str:
    """Return the pattern of a path: `start`, folders that end in `separator`, and a last name."""

    def with_folders(folder: str) -> str:
        return rf"{start}(?:(?:{folder}|{_ROUTE_FOLDER}){separator})*+{_PART}*"

    after_quote = r"(?<=[\"'(])"
    return f"{after_quote}{with_folders(_SPACED_FOLDER)}|{with_folders(_FOLDER)}"


def _shorten(found: re.Match[str]) -> str:
    """Return "…/name" for a path, or only "…" where that name is a user's."""
    parts = [part for part in compiled(r"[\\/]+").split(found[0]) if part]
    is_home = len(parts) > 1 and parts[-2].lower() in ("home", "users")
    return "…" if is_home or not parts else f"…/{parts[-1]}"


def _shorten_if_local(found: re.Match[str]) -> str:
    return _shorten(found) if _is_local(found[0], text_before(found)) else found[0]


def _is_local(path: str, before: str) -> bool:
    """Say whether a path with slashes names a file, rather than a route of a web app."""
    first, _, rest = path.lstrip("/").partition("/")
    if not rest or compiled(_BEFORE_ROUTE).search(before):
        return False
    if first in _SYSTEM_FOLDERS or first == "~":
        return True
    if first in ("data", "media") and rest.count("/") > 1:  # a short one may well be a route
        return True
    if compiled(_BEFORE_FILE).search(before):
        return True
    return bool(compiled(_FILE_ENDING).search(path)) and not compiled(_ROUTE).match(path)


# A "/" or "~/" that continues no word, URL or relative path.
_UNIX_START = (
    r"(?:(?<![\w./~…*@$%)\]}>:\\-])~?/(?!/)|(?<=:)/(?!/)|(?<=://)/{1,2}+|(?<=\\[nt])/(?!/)"
    r"|(?<=\.\.)/(?=home/|Users/))"
)
# A drive letter, or the backslashes before a server's name.
_WINDOWS_START = (
    r"(?<![\w\\])(?:/?[A-Za-z]:(?:\\{1,4}|/(?!/))(?=\w\w|[^nrt]\\)|\\{2,4}(?=[\w.-]{3,64}\\))"
)

PATH_RULES = (
    Rule(("\\", ":/"), _path_pattern(_WINDOWS_START, r"(?:\\{1,4}|/)"), _shorten),
    Rule(("/",), _path_pattern(_UNIX_START, "/{1,2}"), _shorten_if_local),
)
