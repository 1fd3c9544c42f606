"""Local paths, which give away user names and a machine's layout. The file's name stays."""

import re

from smrt_diag.redact.rules import Rule, compiled, text_before

_SYSTEM_FOLDERS = frozenset(
    """home Users root tmp var usr opt srv mnt etc private Volumes Library Applications nix snap
    proc run work workspace workspaces builds github __w scratch vercel""".split()  # noqa: SIM905
)
_FILE_ENDING = (
    r"(?i)(?:\.(?:[cm]?[jt]sx?|svelte|vue|py[ci]?|sql|db3?|sqlite3?|d(?:uck)?db|wal|log|env|toml|ini"
    r"|ya?ml|json|csv|parquet|pem|key|crt|conf|sock|sh|so|go|rb|rs|md|txt|tmp|bak"
    r"|dump|gz|tar|xlsx)(?:-\w+)?"
    r"|/\.\w+|PGSQL\.\d+)(?::\d+){0,2}[.:]?$|/(?:node_modules|site-packages)/"
)
_ROUTE = r"/(?:api|v\d+|\.well-known|_\w*|static|assets)/(?!.*:\d+$)"
_BEFORE_ROUTE = r"(?:GET|HEAD|POST|PUT|PATCH|DELETE|[Rr]oute:?) [\"'`]?$"
_BEFORE_FILE = r"(?:open|mkdir|scandir|stat|unlink|directory:?|[Ff]ile|denied:|cwd:?) [\"']?$|://?$"

_PART = r"[^\s/\\\"'`<>|()\[\]{},;*?]"
# A folder's name may be two words or several capitalised ones; in quotes, it may be more.
_FOLDER = (
    rf"{_PART}{{1,255}}+(?: (?:[A-Z\d]{_PART}{{0,64}}+|\(x86\)|-)){{0,4}}"
    r"|\w{1,64}+ [\w-]{1,64}+"
)
_SPACED_FOLDER = rf"{_PART}{{1,255}}+(?: {_PART}{{1,64}}+){{0,6}}"
_ROUTE_FOLDER = r"[(\[]{1,2}[\w.=-]{1,64}[)\]]{1,2}"


def _path(start: str, separator: str) -> str:
    def after(opening: str, folder: str) -> str:
        return rf"{opening}{start}(?:(?:{folder}|{_ROUTE_FOLDER}){separator})*+{_PART}*"

    return after(r"(?<=[\"'(])", _SPACED_FOLDER) + "|" + after("", _FOLDER)


def _shorten(found: re.Match[str]) -> str:
    parts = [part for part in compiled(r"[\\/]+").split(found[0]) if part]
    is_home = len(parts) > 1 and parts[-2].lower() in ("home", "users")
    return "…" if is_home or not parts else f"…/{parts[-1]}"


def _shorten_if_local(found: re.Match[str]) -> str:
    path = found[0]
    first, _, rest = path.lstrip("/").partition("/")
    before = text_before(found)
    if not rest or compiled(_BEFORE_ROUTE).search(before):
        return path
    is_local = (
        first in (*_SYSTEM_FOLDERS, "~")
        or (first in ("data", "media") and rest.count("/") > 1)
        or compiled(_BEFORE_FILE).search(before)
        or (compiled(_FILE_ENDING).search(path) and not compiled(_ROUTE).match(path))
    )
    return _shorten(found) if is_local else path


_UNIX_START = (
    r"(?:(?<![\w./~…*@$%)\]}>:\\-])~?/(?!/)|(?<=:)/(?!/)|(?<=://)/{1,2}+|(?<=\\[nt])/(?!/)"
    r"|(?<=\.\.)/(?=home/|Users/))"
)
_WINDOWS_START = (
    r"(?<![\w\\])(?:/?[A-Za-z]:(?:\\{1,4}|/(?!/))(?=\w\w|[^nrt]\\)|\\{2,4}(?=[\w.-]{3,64}\\))"
)

PATH_RULES = (
    Rule(("\\", ":/"), _path(_WINDOWS_START, r"(?:\\{1,4}|/)"), _shorten),
    Rule(("/",), _path(_UNIX_START, "/{1,2}"), _shorten_if_local),
)
