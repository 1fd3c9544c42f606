"""Which exception handler catches which error."""

from smrt_diag_postgres.boot.procedural.steps import Handler, Raise

_NAMES = {
    "42p07": "duplicate_table",
    "42710": "duplicate_object",
    "42701": "duplicate_column",
    "42723": "duplicate_function",
    "42p06": "duplicate_schema",
    "42p01": "undefined_table",
    "42704": "undefined_object",
    "42703": "undefined_column",
    "42883": "undefined_function",
    "42p16": "invalid_table_definition",
    "3f000": "invalid_schema_name",
    "p0001": "raise_exception",
    "23502": "not_null_violation",
    "23503": "foreign_key_violation",
    "23505": "unique_violation",
    "23514": "check_violation",
    "23p01": "exclusion_violation",
}
OF_MISSING_EXTENSION = ("feature_not_supported", "undefined_file", "insufficient_privilege")


def catches(handler: Handler, condition: str) -> bool:
    return bool(_names(handler) & {_NAMES.get(condition, condition), "others"})


def may_catch_unforeseen(handler: Handler, *, is_definition: bool) -> bool:
    """Tell whether a handler is there for a failure that the declared schema cannot foretell.

    A definition fails like that if rows violate it. A statement on rows can fail in any way, but
    is taken to succeed if its handler only reports the failure or raises it again.
    """
    expects_violation = any(name.endswith("_violation") for name in _names(handler))
    has_alternative = not all(isinstance(step, Raise) for step in handler.body)
    return expects_violation or (has_alternative and not is_definition)


def _names(handler: Handler) -> set[str]:
    return {_NAMES.get(name, name) for name in handler.conditions}
