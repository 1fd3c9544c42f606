"""JSON Schemas small enough to send with every tool listing."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

Schema = dict[str, Any]

_JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}
_ANY_VALUE = ("object", "array", "string", "number", "boolean", "null")
_TEXT = {"type": "string"}
_DIAGNOSTIC = {
    "type": "object",
    "properties": {"severity": _TEXT, "code": _TEXT, "message": _TEXT},
}


def compact(schema: Any) -> Any:
    """Drop titles, and the null that every optional argument would otherwise repeat."""
    if isinstance(schema, list):
        return [compact(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: value if key in ("default", "const", "enum") else compact(value)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
    }
    if isinstance(kept.get("anyOf"), list):
        variants = [variant for variant in kept.pop("anyOf") if variant != {"type": "null"}]
        kept = (variants[0] if len(variants) == 1 else {"anyOf": variants}) | kept
    return kept


def envelope_schema(returned: object) -> Schema:
    """Describe an envelope down to the keys of its data, none of which a failure must have."""
    generic = getattr(returned, "__pydantic_generic_metadata__", {})
    data = next(iter(generic.get("args", ())), Any)
    if is_typeddict(data):
        properties = {key: _of(_types(hint)) for key, hint in get_type_hints(data).items()}
        described = {"type": "object", "properties": properties}
    else:
        described = _of([*_types(data), "object"])
    return {
        "type": "object",
        "properties": {
            "ok": {"type": "boolean"},
            "coverage": _of(["object", "null"]),
            "diagnostics": {"type": "array", "items": _DIAGNOSTIC},
            "data": described,
        },
        "required": ["ok", "coverage", "diagnostics", "data"],
        "additionalProperties": False,
    }


def from_text(arguments: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Give arguments from a query string or a command line the types that the schema has."""
    properties = schema["properties"]
    return {
        name: _typed(value, properties.get(name, {}).get("type"))
        for name, value in arguments.items()
    }


def _typed(value: object, wanted: str | None) -> object:
    if not isinstance(value, str):
        return value
    if wanted == "array":
        return [part.strip() for part in value.split(",") if part.strip()]
    if wanted == "integer" and value.removeprefix("-").isdecimal() and len(value) < 20:
        return int(value)
    return {"true": True, "false": False}.get(value, value) if wanted == "boolean" else value


def _types(hint: object) -> list[str]:
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        return [name for part in get_args(hint) for name in _types(part)]
    if origin is Literal:
        return [name for value in get_args(hint) for name in _types(type(value))]
    known = "object" if is_typeddict(hint) else _JSON_TYPES.get(origin or hint)
    return [known] if known else list(_ANY_VALUE)


def _of(types: list[str]) -> Schema:
    variants = [{"type": name} for name in dict.fromkeys(types)]
    return variants[0] if len(variants) == 1 else {"anyOf": variants}
