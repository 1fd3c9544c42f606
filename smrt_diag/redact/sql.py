"""Credentials in SQL. Names are never touched, only what literals and comments hold."""

import re

from smrt_diag.redact.labels import LABEL, LABEL_HINTS, is_prose
from smrt_diag.redact.rules import Rule, apply, compiled, mask_if, mask_value
from smrt_diag.redact.shapes import SHAPE_RULES, looks_generated

_TEXT = (
    r"(?s)(?P<name>\"[^\"\n]{0,256}\")|'(?:[^']|'')*+'?|--[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|(?<![\w$])\$(?P<tag>\w{0,32})\$(?=[^\s$]{0,40}[:=_-])[^\s$'\"]{1,2048}\$(?P=tag)\$"
)
# Doubled quotes open a literal inside a quoted body, unless they are just the empty string.
_LITERAL = r"E?(?P<quote>'(?![\s|,)'])|''(?=\w[^\s']{0,4096}''))(?P<value>[^']{1,4096})(?P=quote)"
_DECLARED_TYPE = (
    r"(?:\s{1,8}(?:constant|text|varchar|character|varying|not|null|unique|\(\d{1,9}\))){1,6}"
)
_SHORTEST_PASSWORD = 6
_SHORTEST_TOKEN = 12
_NOT_SECRET = r"[0-]+|[{\[].*[}\]]|.*[%^].*[%$]|\W+"  # a nil UUID, JSON, or a pattern


def _is_secret(found: re.Match[str], sure: bool) -> bool:
    value = found["value"]
    if is_prose(value) or compiled(_NOT_SECRET).fullmatch(value[:256]):
        return False
    if sure:
        return len(value) >= _SHORTEST_PASSWORD
    return len(value) >= _SHORTEST_TOKEN and " " not in value and looks_generated(value)


_secret_by_label = mask_if(lambda found: _is_secret(found, bool(found["sure"])))

_IN_NAME = (
    *SHAPE_RULES,
    Rule(
        ("bearer", "basic"),
        r"(?i)\b(?:bearer|basic) (?P<value>[\w.~+/-]{8,}=*)",
        mask_if(lambda found: looks_generated(found["value"])),
    ),
)
_IN_TEXT = (
    *_IN_NAME,
    Rule(
        LABEL_HINTS,
        rf"(?i)(?:^'|[?&;])\w{{0,20}}{LABEL}=(?P<value>[^\s&;'\"]+)",
        mask_if(lambda found: not is_prose(found["value"])),
    ),
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}\\?\"\s{{0,8}}:\s{{0,8}}\\?\"(?P<value>[^\"\\]+)",
        _secret_by_label,
    ),
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}(?:: ?|=)(?P<value>[\w+/=!@#-]++)(?![.(])",
        mask_if(lambda found: looks_generated(found["value"]) or found["value"][-1].isdigit()),
    ),
)
_CONNECTION_KEY = r"(?:host|hostaddr|port|dbname|user|sslmode)"
_CONNECTION_VALUE = r"(?P<value>''[^']{1,256}''|[^\s'$]+)"
_ANYWHERE = (
    # Pairs with only a blank between them are a libpq string, since SQL would need a comma.
    Rule(
        ("password",),
        rf"(?i)\b{_CONNECTION_KEY} ?= ?[^\s,']{{1,256}}\s{{1,8}}password ?= ?{_CONNECTION_VALUE}",
        mask_if(lambda found: not is_prose(found["value"])),
    ),
    Rule(
        ("password", "secret", "identified", "token"),
        rf"(?i)\b(?:password|secret|session_token|identified by)\s{{1,8}}{_LITERAL}",
        mask_if(lambda found: not is_prose(found["value"])),
    ),
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}\"?(?:(?:{_DECLARED_TYPE})?(?:\(\d{{1,9}}\))?(?:\s{{1,8}}not null)?"
        rf"\s{{0,8}}(?::=|=>?|default|to))\s{{0,8}}{_LITERAL}",
        _secret_by_label,
    ),
    Rule(
        (*LABEL_HINTS, "authorization"),
        rf"(?i)(?:{LABEL}|authorization)'{{1,2}}\s{{0,8}}[,:]\s{{0,8}}{_LITERAL}",
        mask_if(lambda found: _is_secret(found, sure=False)),
    ),
    Rule(("pgp_sym_",), rf"(?i)pgp_sym_\w{{7,13}}\([^,']{{1,200}},\s{{0,8}}{_LITERAL}", mask_value),
    # An apostrophe in a body of another language hides where its literals start.
    *SHAPE_RULES[:2],
)


def remove_credentials(sql: str) -> str:
    if "'" in sql or "--" in sql or "/*" in sql or "$" in sql or '"' in sql:
        sql = compiled(_TEXT).sub(_clean_text, sql)
    return apply(_ANYWHERE, sql)


def _clean_text(found: re.Match[str]) -> str:
    # Double quotes hold a name, or a string in a JavaScript or Python function body.
    return apply(_IN_NAME if found["name"] else _IN_TEXT, found[0])
