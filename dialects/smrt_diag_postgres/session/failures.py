"""The driver's errors in our own words. Its texts can quote passwords and row values."""

import re
from collections.abc import Mapping

import psycopg

from smrt_diag.errors import ConnectError, ReadError, ReadFailure
from smrt_diag_postgres.catalog.server import StatementError

# A failed connection carries no SQLSTATE, so its cause is told from the text.
_CONNECT_CAUSES = (
    (r"no password supplied", "the server asks for a password, and none was given"),
    (r"(password|sasl) authentication failed", "wrong user name or password"),
    (r"database .* does not exist|no such database", "the database does not exist"),
    (r"role .* does not exist|no such user", "the role does not exist"),
    (r"not permitted to log in", "the role may not log in"),
    (r"permission denied for database", "the role lacks CONNECT on the database"),
    (r"pg_hba\.conf", "pg_hba.conf does not let this role in from here"),
    (r"authentication failed", "the server refused the login"),
    (
        r"too many connections for role",
        "the role has no free connection: its CONNECTION LIMIT is reached; use another role",
    ),
    (
        r"too many connections for database",
        "the database has no free connection: its CONNECTION LIMIT is reached; "
        "a superuser can still connect",
    ),
    (
        r"too many clients|connection slots",
        "the server has no free connection: all that max_connections allows are taken; "
        "as a superuser, who has some reserved, the doctor can tell by whom",
    ),
    (r"database system is|not currently accepting", "the server is not accepting connections"),
    (r"resolve host|translate host name|idna", "the host name is unknown"),
    (r"timeout expired|timed out", "the server did not answer in time"),
    (r"connection refused", "nothing is listening on that port"),
    (r"on socket .* no such file", "no server has a socket in that folder"),
    (r"no route to host|network is unreachable", "the host cannot be reached"),
    (r"does not support ssl", "the server does not offer TLS, which sslmode requires"),
    (r'option "port"|invalid port number', "the port is not valid"),
    (r"certificate", "a TLS certificate is missing or was not accepted"),
    (r"invalid response|expected authentication request", "what answers is not PostgreSQL"),
    (r"closed the connection|connection reset", "the server closed the connection"),
)
_INSUFFICIENT_PRIVILEGE = "42501"
_LOCK_NOT_AVAILABLE = "55P03"
_QUERY_CANCELED = "57014"
_CORRUPTED = ("XX001", "XX002")  # data, index
# The server's messages for these name objects and never values.
_NAMES_ONLY = {
    _INSUFFICIENT_PRIVILEGE,
    "42P01",  # undefined table
    "42703",  # undefined column
    "3F000",  # invalid schema name
    "25006",  # read-only transaction
}


def connect_error(error: Exception, display_url: str, secrets: Mapping[str, str]) -> ConnectError:
    """Return the error for a failed connection. No password among `secrets` is in its text."""
    text = str(error)
    for pattern, cause in _CONNECT_CAUSES:
        if re.search(pattern, text, re.IGNORECASE):
            return ConnectError(f"cannot connect to {display_url}: {cause}")
    for keyword, value in secrets.items():
        if "password" in keyword and value:
            text = text.replace(value, "***")
    # Everything from the first quote on may be a part of the URL.
    last_clause = re.split("failed: |is bad: ", text)[-1]
    cause = re.split("[\"'«»\n]", last_clause)[0].strip(" :")
    return ConnectError(f"cannot connect to {display_url}: {cause or 'the connection failed'}")


def connection_lost() -> ReadError:
    return ReadError("the connection to PostgreSQL was lost during the call", "connection-lost")


def statement_error(error: psycopg.Error, time_limit: float) -> StatementError:
    """Return the error for a refused statement. Its text names objects, but never a value."""
    state = error.sqlstate or ""
    reason: ReadFailure = "read-error"
    # The class names the condition: DivisionByZero becomes "division by zero".
    message = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
    if state in _NAMES_ONLY:
        message = error.diag.message_primary or message
    if state == _LOCK_NOT_AVAILABLE:
        reason, message = "locked", "another session holds a lock"
    elif state == _QUERY_CANCELED:
        reason, message = "timeout", f"the query was stopped (time limit {time_limit:g} s)"
    elif error.diag.source_function == "check_enable_rls":
        reason, message = "row-security", f"{message}; use a role with BYPASSRLS"
    elif state == _INSUFFICIENT_PRIVILEGE:
        reason = "no-grant"
    elif state in _CORRUPTED:
        reason, message = "corrupt", f"PostgreSQL reports damaged data (SQLSTATE {state})"
    elif state:
        message = f"PostgreSQL refused the query: {message} (SQLSTATE {state})"
    else:
        message = f"the driver could not pass a value to or from PostgreSQL ({message})"
    return StatementError(message, reason, state)
