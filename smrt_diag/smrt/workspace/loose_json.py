"""Loose JSON, read as the type that it should have."""

from typing import Any


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def as_texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def present(record: dict[str, Any]) -> Any:
    """Leave out the keys that have no value."""
    return {key: value for key, value in record.items() if value is not None}
