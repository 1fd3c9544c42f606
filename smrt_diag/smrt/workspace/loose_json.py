"""Values from JSON that nothing has validated. One of the wrong type is read as absent."""

from typing import Any


def is_number(value: object) -> bool:
    """Say whether a value is a JSON number. `isinstance` would count True and False too."""
    return type(value) in (int, float)


def as_text(value: object) -> str | None:
    """Return a string that is not empty, else None."""
    return value if isinstance(value, str) and value else None


def as_texts(value: object) -> list[str]:
    """Return the strings in a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


def as_object(value: object) -> dict[str, Any]:
    """Return a JSON object, else an empty one."""
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[dict[str, Any]]:
    """Return the JSON objects in a list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def present(record: dict[str, Any]) -> Any:
    """Return a record without the keys whose value is None."""
    return {key: value for key, value in record.items() if value is not None}
