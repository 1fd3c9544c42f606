"""The one scrubber for text that leaves. Scrubbing twice changes nothing.

This file has an entry point for each kind of text, and chooses the rules that apply to it.
`rules` says what a rule is and runs a list of them. The lists are in `shapes` (secrets known by
their own form), `labels` (by the word in front of them), `paths` (local paths), `rows` (row
values in a driver's error), `personal` (addresses, numbers and URLs in any error) and `sql`
(credentials in the project's own SQL). `keys` masks values in structured data by their key.
SQL that was read from a database has a stricter rule, in `literals`.
"""

from collections.abc import Collection
from functools import cache, partial
from typing import Any

from smrt_diag.redact.labels import LABEL_RULES
from smrt_diag.redact.paths import PATH_RULES
from smrt_diag.redact.personal import PERSONAL_RULES
from smrt_diag.redact.rows import ROW_RULES
from smrt_diag.redact.rules import apply, compiled, until_stable
from smrt_diag.redact.shapes import GUESSING_RULES, SHAPE_RULES
from smrt_diag.redact.sql import remove_credentials

MAX_ERROR_LENGTH = 500

_ERROR_TAIL = 150  # a traceback names its cause last
_ERROR_HEAD = MAX_ERROR_LENGTH - _ERROR_TAIL - 20
_ERROR_SCAN_LENGTH = 2**15
# A short name, a time or a cron text, or a UUID or hash.
_HARMLESS = r"\w{0,15}|[\d :.TZ+*/,-]*|[\da-f-]*"

_scrub_once = partial(apply, (*SHAPE_RULES, *LABEL_RULES, *PATH_RULES, *GUESSING_RULES))


def scrub(text: str) -> str:
    """Remove credentials, tokens and local paths from free text."""
    if compiled(_HARMLESS).fullmatch(text):
        return text
    return until_stable(_scrub_once, text)


def scrub_error(text: str) -> str:
    """Scrub a stored or driver error text: also remove quoted row values, and cap its length."""
    if len(text) > _ERROR_SCAN_LENGTH:
        # Half of a secret would not be recognised, so the word at the cut goes too.
        text = text[:_ERROR_SCAN_LENGTH]
        whole_words = text.rpartition(" ")[0]
        text = (whole_words or text[: _ERROR_SCAN_LENGTH // 2]) + " …"
    return until_stable(_scrub_error_once, text)


def scrub_sql(text: str) -> str:
    """Remove credentials from SQL that is shown to a reader, and leave all else as it is."""
    return until_stable(remove_credentials, text)


def holds_credential(sql: str) -> bool:
    """Say whether SQL holds a credential, and so must not be proposed."""
    return remove_credentials(sql) != sql


def scrub_data(value: Any, verbatim: Collection[str] = ()) -> Any:
    """Scrub every string in JSON-like data, except the values under the `verbatim` keys."""
    scrub_text = cache(scrub)  # rows repeat their strings

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return scrub_text(part)
        if isinstance(part, dict):
            return {key: item if key in verbatim else visit(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [visit(item) for item in part]
        return part

    return visit(value)


def _scrub_error_once(text: str) -> str:
    return _shorten(apply((*ROW_RULES, *PERSONAL_RULES), scrub(text)))


def _shorten(text: str) -> str:
    """Cut the middle out of a text that is too long, between words if it has any."""
    if len(text) <= MAX_ERROR_LENGTH:
        return text
    head = text[:_ERROR_HEAD]
    tail = text[-_ERROR_TAIL:]
    head = head.rpartition(" ")[0] or head
    tail = tail.partition(" ")[2] or tail
    return f"{head} … {tail}"
