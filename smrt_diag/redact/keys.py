"""Secrets in data that are known only by the key that they sit under."""

from typing import Any

from smrt_diag.redact import scrub
from smrt_diag.redact.rules import MASK, compiled
from smrt_diag.redact.shapes import looks_generated

_SECRET_WORDS = (
    r"(?:pass(?:word|wd|phrase)s?|secrets?|apikeys?|credentials?)|\b(?:pass|pwd|private|auth"
    r"|authorization|cookies?|dsn|salt|pepper|hmac|jwt|bearer|mnemonic|headers|connection string"
    r"|session id|webhook url)\b|token\b"
    r"|(?<!primary)(?<!foreign)(?<!sort)(?<!cache)(?<!partition)(?: |access)keys?$"
)
_WORD_BREAK = r"(?<=[a-z])(?=[A-Z])|[\W_]+"  # in camelCase, snake_case and the like


def mask_secret_keys(value: Any) -> Any:
    """Replace whatever sits under a key such as `password` or `apiKey`, but not flags or counts."""
    if isinstance(value, list):
        return [mask_secret_keys(item) for item in value]
    if isinstance(value, dict):
        return {
            scrub(key): MASK if _is_secret(key, part) else mask_secret_keys(part)
            for key, part in value.items()
        }
    return value


def _is_secret(key: str, value: object) -> bool:
    if value is None or isinstance(value, bool):
        return False
    words = compiled(_WORD_BREAK).sub(" ", key).lower()
    if words == "key":  # as often a name as a secret
        return isinstance(value, str) and looks_generated(value)
    if isinstance(value, int | float):
        # A number is a secret under `password`, and a count under `password_length`.
        return bool(compiled(f"(?:{_SECRET_WORDS})$").search(words))
    return bool(compiled(_SECRET_WORDS).search(words))
