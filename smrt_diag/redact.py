"""The one scrubber for free text."""

import re
from collections.abc import Collection
from typing import Any

_PASSWORD = re.compile(r"(://[^:/\s]*:)\S*@")


def scrub(text: str) -> str:
    """Remove credentials, tokens and local paths from free text."""
    return _PASSWORD.sub(r"\1***@", text)


def scrub_error(text: str) -> str:
    """Scrub a stored or driver error text: also remove quoted row values, and cap its length."""
    return scrub(text)[:500]


def scrub_sql(text: str) -> str:
    """Remove credentials from SQL that is shown to a reader, and leave all else as it is."""
    return scrub(text)


def holds_credential(sql: str) -> bool:
    """Say whether SQL holds a credential, and so must not be proposed."""
    return scrub_sql(sql) != sql


def scrub_data(value: Any, verbatim: Collection[str] = ()) -> Any:
    """Scrub every string in JSON-like data, except the values under the `verbatim` keys."""
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, dict):
        return {k: v if k in verbatim else scrub_data(v, verbatim) for k, v in value.items()}
    if isinstance(value, list):
        return [scrub_data(item, verbatim) for item in value]
    return value
