"""JSON Schemas small enough to send with every tool listing.

They use `anyOf` and never a list of types or an empty schema, which some clients reject.
"""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema
from typing_extensions import is_typeddict

from smrt_diag.connection.provenance import DatabaseHeader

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
_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_DIAGNOSTIC = {
    "type": "object",
    "properties": {"severity": _TEXT, "code": _TEXT, "message": _TEXT},
}


class ArgumentSchemas(GenerateJsonSchema):
    """Leaves out titles, and the null that every optional argument would otherwise repeat."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        return self.generate_inner(schema["schema"])

    def any_schema(self, schema: core_schema.AnySchema) -> Schema:
        scalars = [_describe(kind) for kind in (str, float, bool, NoneType)]
        containers = [{"type": "array", "items": {"anyOf": [*scalars, _OBJECT]}}, _OBJECT]
        return {"anyOf": scalars + containers}


def without_references(schema: Schema) -> Schema:
    """Return a schema with each `$ref` written out, since some clients refuse them."""
    definitions = schema.pop("$defs", {})

    def expand(part: Any, within: tuple[str, ...]) -> Any:
        if isinstance(part, list):
            return [expand(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        expanded = {key: expand(value, within) for key, value in part.items()}
        if not isinstance(part.get("$ref"), str):
            return expanded
        name = expanded.pop("$ref").rpartition("/")[2]
        if name in within:  # a type that holds itself has no end
            return _OBJECT | expanded
        return expand(definitions[name], (*within, name)) | expanded

    return dict(expand(schema, ()))


def envelope_schema(data: object, *, with_rows: bool = True) -> Schema:
    """Describe an envelope with data of this type. No key is required, since a failure has few.

    Without rows, it names only the keys of `data` that are the tool's own, and their kinds.
    """
    described = _describe(data if is_typeddict(data) else Union[data, dict])  # noqa: UP007
    if not with_rows:
        own = described["properties"].keys() - DatabaseHeader.__annotations__.keys()
        parts = described["properties"].items()
        described["properties"] = {key: _outermost(part) for key, part in parts if key in own}
    return {
        "type": "object",
        "properties": {
            "ok": _describe(bool),
            "coverage": _describe(dict | None),
            "diagnostics": {"type": "array", "items": _DIAGNOSTIC if with_rows else _OBJECT},
            "data": described,
        },
        "required": ["ok", "coverage", "diagnostics", "data"],
        "additionalProperties": False,
    }


def _outermost(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return {"anyOf": list(map(_outermost, schema["anyOf"]))}
    return {key: value for key, value in schema.items() if key not in ("items", "properties")}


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
    if wanted == "boolean" and value in ("true", "false"):
        return value == "true"
    return value


def _describe(hint: object) -> Schema:
    """Describe a result type. pydantic's schemas of them are twice as long, and take 80 ms."""
    origin, arguments = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        properties = {key: _describe(part) for key, part in get_type_hints(hint).items()}
        return {"type": "object", "properties": properties}
    if origin is list and arguments != (Any,):
        return {"type": "array", "items": _describe(arguments[0])}
    if origin is Literal:
        return _describe(type(arguments[0])) | {"enum": list(arguments)}
    if name := _JSON_TYPES.get(origin or hint):
        return {"type": name}
    is_union = origin in (Union, UnionType) and Any not in arguments
    alternatives = arguments if is_union else _JSON_TYPES  # anything else may be any JSON value
    return {"anyOf": [_describe(part) for part in alternatives]}
