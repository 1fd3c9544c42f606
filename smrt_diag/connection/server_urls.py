"""Databases behind a server: URLs and libpq strings, as libpq keywords.

libpq and urllib both quote the password when they reject a URL, so neither parses one here.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from smrt_diag.connection.trust import guard_ambient_password
from smrt_diag.dialect import Target
from smrt_diag.errors import ConnectError

_HOST = re.compile(r"(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<name>[\w.%-]*))(?::(?P<port>[0-9]{0,5}))?")
_SEARCH_PATH_OPTION = re.compile(r"(?:^|\s)(?:-c\s*|--)search[_-]path=((?:\\.|[^\s\\])*)", re.I)
_SCHEMA_NAME = re.compile(r'"((?:[^"]|"")+)"|([^,\s]+)')
_ESCAPE_ADVICE = "percent-encode any @ / ? & in the user name, password and database name"

_FILE_KEYWORDS = ("passfile", "sslcert", "sslcrl", "sslkey", "sslrootcert")
_RENAMED = {"database": "dbname", "username": "user", "ApplicationName": "application_name"}
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
# Settings of other clients' pools and drivers, which have no bearing on which database is read.
_OF_OTHER_CLIENTS = re.compile(
    r"pgbouncer|supa|workaround|uselibpqcompat|binary_parameters|async_fallback|sslaccept|charset"
    r"|max|prepare\w*|pool\w*|connection_limit|\w*cache\w*|\w*timeout|\w*timezone|\w*_exec_mode"
    r"|serverVersion|encoding|conn_\w+|x-[\w-]+|reWriteBatchedInserts|stringtype|tcpKeepAlive",
    re.I,
)


def url_target(engine: str, scheme: str, rest: str, root: Path) -> Target:
    """Read what follows the colon of `scheme://user:password@host:port/database?key=value`."""
    if not rest.startswith("//"):
        raise _malformed(f"it must start with {scheme}://")
    authority, slash, tail = rest[2:].partition("/")
    login, _, hosts = authority.rpartition("@")
    location, _, query = (hosts + slash + tail).partition("?")
    hosts, _, database = location.partition("/")
    if "@" in database or re.search(r"\?\w+=", login) or re.search("@[^&=]*/", query):
        raise _malformed(_ESCAPE_ADVICE)
    user, _, password = login.partition(":")
    parts = {"user": user, "password": password, "dbname": database}
    keywords = {key: _decode(value) for key, value in parts.items()}
    keywords |= _addresses(hosts.split(","))
    return server_target(engine, scheme, keywords, _query_pairs(query), root)


def keyword_target(text: str, root: Path) -> Target:
    """Read a libpq string such as `host=db dbname=shop`."""
    from psycopg import Error
    from psycopg.conninfo import conninfo_to_dict

    keywords = None
    with suppress(Error, ValueError):
        keywords = {key: str(value) for key, value in conninfo_to_dict(text).items()}
    if keywords is None or "\0" in text:
        raise ConnectError(
            "the connection string is malformed: use libpq's keywords, such as host, port, dbname "
            "and user, and put a value with spaces in single quotes"
        )
    return server_target("postgres", "postgres", keywords, (), root)


def server_target(
    engine: str,
    scheme: str,
    keywords: Mapping[str, str],
    query: Iterable[tuple[str, str]],
    root: Path,
) -> Target:
    """Build the target from a URL's decoded parts, and its query, which overrides them."""
    parameters = {key: value for key, value in keywords.items() if value}
    pairs = [(_RENAMED.get(key, key), value) for key, value in query]
    parameters |= pairs
    hosts = [value for key, value in pairs if key == "host"]
    if len(hosts) > 1 or any(re.fullmatch(r"[\w.-]+:\d+", host) for host in hosts):
        parameters |= _addresses(hosts)  # SQLAlchemy's spelling of several hosts
    search_path = _take_search_path(parameters)
    if engine == "postgres":
        parameters = guard_ambient_password(_for_libpq(parameters, root))
    shown = _display(scheme, parameters)
    return Target(engine, shown, parameters=parameters, search_path=search_path)


def _malformed(advice: str) -> ConnectError:
    return ConnectError(f"the database URL is malformed: {advice}")


def _decode(text: str) -> str:
    decoded = unquote(text, errors="surrogateescape")
    if re.search("[\0\ud800-\udfff]", decoded):
        raise _malformed("it holds a NUL or an escape that is not UTF-8; write a literal % as %25")
    return decoded


def _addresses(hosts: list[str]) -> dict[str, str]:
    names, ports = [], []
    for host in hosts:
        found = _HOST.fullmatch(host)
        if found is None or not 0 < int(found["port"] or 1) < 2**16:
            raise _malformed(f"check its host and port, and {_ESCAPE_ADVICE}")
        names.append(_decode(found["ipv6"] or found["name"]))
        ports.append(found["port"] or "")
    return {"host": ",".join(names)} | ({"port": ",".join(ports)} if any(ports) else {})


def _query_pairs(query: str) -> list[tuple[str, str]]:
    pairs = []
    for pair in filter(None, query.split("&")):
        key, equals, value = pair.partition("=")
        if not equals or not re.fullmatch(r"[\w.-]{1,64}", key):
            raise _malformed(f"its query is not key=value pairs; {_ESCAPE_ADVICE}")
        pairs.append((key, _decode(value.replace("+", " ") if key == "options" else value)))
    return pairs


def _take_search_path(parameters: dict[str, str]) -> tuple[str, ...]:
    """Remove every spelling of the search path. PgBouncer would refuse it as a start-up option."""
    options = parameters.pop("options", "")
    settings = [re.sub(r"\\(.)", r"\1", text) for text in _SEARCH_PATH_OPTION.findall(options)]
    if others := _SEARCH_PATH_OPTION.sub("", options).strip():
        parameters["options"] = others
    settings += [
        parameters.pop(key) for key in ("search_path", "currentSchema") if key in parameters
    ]
    if schema := parameters.pop("schema", ""):
        return (schema,)  # Prisma's: one name, taken literally
    names = _SCHEMA_NAME.findall(settings[-1] if settings else "")
    return tuple(quoted.replace('""', '"') or bare.lower() for quoted, bare in names)


def _for_libpq(parameters: dict[str, str], root: Path) -> dict[str, str]:
    from psycopg.pq import Conninfo

    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    if ssl := parameters.pop("ssl", ""):
        parameters.setdefault("sslmode", _SSL_MODES.get(ssl.lower(), ssl))
    if parameters.get("sslaccept") == "strict":
        parameters["sslmode"] = "verify-full"
    elif parameters.get("sslmode") == "no-verify":
        parameters["sslmode"] = "require"
    for key in _FILE_KEYWORDS:
        if parameters.get(key, "") not in ("", "system"):
            parameters[key] = str(root / os.path.expanduser(parameters[key]))  # noqa: PTH111
    keys = list(parameters)
    for place, key in enumerate(keys):
        if key not in known and not _OF_OTHER_CLIENTS.fullmatch(key):
            # After a password in the query, an unknown key may be the rest of that password.
            hidden = "@" in parameters[key] or (place and keys[place - 1].endswith("password"))
            raise _malformed(f"PostgreSQL has no parameter {'of that name' if hidden else key}")
    return {key: value for key, value in parameters.items() if key in known}


def _display(scheme: str, parameters: Mapping[str, str]) -> str:
    login = parameters.get("user", "") + (":***" if parameters.get("password") else "")
    hosts = (parameters.get("host") or parameters.get("hostaddr", "")).split(",")
    ports = parameters.get("port", "").split(",")
    addresses = ",".join(map(_address, hosts, ports * len(hosts)))
    database = parameters.get("dbname", "")
    if re.search("[=@]|://", database):  # a whole connection string, given as the name
        database = "***"
    service = f"?service={parameters['service']}" if "service" in parameters else ""
    return f"{scheme}://{login}{'@' if login else ''}{addresses}/{database}{service}"


def _address(host: str, port: str) -> str:
    if host.startswith("/"):  # a socket's folder
        host = ""
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
