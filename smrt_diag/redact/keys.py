"""Secrets in data that are known only by the key that they sit under."""

from typing import Any

from smrt_diag.redact.rules import MASK, compiled

_SECRET_WORDS = (
    r"(?:pass(?:word|wd|phrase)s?|secrets?|apikeys?|credentials?)|\b(?:pass|pwd|private|auth"
    r"|authorization|cookie|dsn|salt|headers|connection string)\b|token\b"
    r"|(?<!primary)(?<!foreign)(?<!sort)(?<!cache)(?<!partition) keys?$"
)


def mask_secret_keys(value: Any) -> Any:
    """Replace whatever sits under a key such as `password` or `apiKey`, but not flags or counts."""
    if isinstance(value, list):
        return [mask_secret_keys(item) for item in value]
    if isinstance(value, dict):
        return {k: MASK if _is_secret(k, v) else mask_secret_keys(v) for k, v in value.items()}
    return value


def _is_secret(key: str, value: object) -> bool:
    if value is None or isinstance(value, bool):
        return False
    words = compiled(r"(?<=[a-z])(?=[A-Z])|[\W_]+").sub(" ", key).lower()
    ending = "$" if isinstance(value, int | float) else ""
    return bool(compiled(f"(?:{_SECRET_WORDS}){ending}").search(words))
