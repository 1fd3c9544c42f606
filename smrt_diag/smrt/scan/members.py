"""A class body's properties and methods, as a manifest lists them."""

from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import line_of, operands, text_of
from smrt_diag.smrt.javascript.values import UNDEFINED
from smrt_diag.smrt.manifests.fields import (
    COLUMN_TYPES,
    FRAMEWORK_INTERNALS,
    RELATIONSHIP_TYPES,
    TO_MANY_TYPES,
    TYPES_WITHOUT_COLUMN,
)
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.scan.annotations import Inferred, infer, literal
from smrt_diag.smrt.scan.decorators import Decorator, DecoratorReader

_FIELD_TYPES = (*COLUMN_TYPES, *TYPES_WITHOUT_COLUMN)
_OPTIONS_ON_FIELD = (
    *("default", "related", "description", "min", "max", "minLength", "maxLength"),
    *("transient", "sensitive", "readonly"),
)


class Members(NamedTuple):
    fields: dict[str, Json]
    methods: dict[str, Json]
    # Per field: its `line`, whether it has an `explicitType`, and the keys of its column
    # that its text `settles` for every release of s-m-r-t.
    origins: dict[str, Json]


def read_members(reader: DecoratorReader, class_node: Node) -> Members:
    members = Members({}, {}, {})
    for node in operands(class_node.child_by_field_name("body")):
        modifiers = {text_of(c) if c.is_named else c.type for c in _before_name(node)}
        name = _name(node)
        if not name or modifiers & {"private", "protected"}:
            continue
        if node.type == "public_field_definition":
            if "static" not in modifiers and name not in FRAMEWORK_INTERNALS:
                members.fields[name], members.origins[name] = _field(reader, node)
        elif node.type in ("method_definition", "abstract_method_signature"):
            is_accessor = modifiers & {"get", "set", "static get"}
            if name != "constructor" and not is_accessor:
                members.methods[name] = _method(node, name, modifiers)
    return members


def _before_name(member: Node) -> list[Node]:
    children, name = member.children, member.child_by_field_name("name")
    return children[: children.index(name)] if name else []


def _name(member: Node) -> str | None:
    node = member.child_by_field_name("name")
    if node and node.type == "string":
        return str(literal(node))
    return text_of(node) if node and node.type == "property_identifier" else None


def _type_text(annotation: Node | None) -> str:
    return " ".join(text_of(annotation).removeprefix(":").split()) or "any"


def _field(reader: DecoratorReader, node: Node) -> tuple[Json, Json]:
    annotation, initializer = node.child_by_field_name("type"), node.child_by_field_name("value")
    declared_type, options = _declared(reader, reader.decorators(node))
    inferred = infer(reader.sources, reader.module, annotation, initializer)
    if declared_type:
        inferred = Inferred(declared_type, optional=inferred.optional)
    is_optional = inferred.optional or any(child.type == "?" for child in node.children)
    # s-m-r-t's oddity: `n = 1` is required, where `n: number = 1` is not.
    is_odd = annotation is None and inferred.default is not UNDEFINED
    has_value = (initializer is not None and not is_odd) or (declared_type and "default" in options)
    field = _definition(inferred, options, not is_optional and not has_value)
    if _type_text(annotation) == "Function":
        field["transient"] = True
    settles = [] if inferred.is_guess else _settled_keys(field, initializer, is_odd or is_optional)
    name = node.child_by_field_name("name") or node
    return field, {"line": line_of(name), "explicitType": bool(declared_type), "settles": settles}


def _declared(reader: DecoratorReader, decorators: list[Decorator]) -> tuple[str | None, Json]:
    """Return the type that a property's decorators give it, and all of their options."""
    types: list[str] = []
    options: Json = {}
    for decorator in decorators:
        if decorator.name in RELATIONSHIP_TYPES:
            types.append(decorator.name)
            related = reader.related_class(decorator)
            options |= reader.options(decorator, 1) | ({"related": related} if related else {})
        elif decorator.name == "tenantId":
            types.append("text")
            options |= _tenant_options(reader.options(decorator))
        elif decorator.name in ("field", "meta"):
            options |= reader.options(decorator)
            types += ["meta"] if decorator.name == "meta" else []
    stated = options.pop("type", None)
    return stated if stated in _FIELD_TYPES else next(iter(types), None), options


def _tenant_options(options: Json) -> Json:
    nullable = options.get("nullable") is True
    tenancy = {
        "isTenantIdField": True,
        "autoFilter": options.get("autoFilter", True),
        "required": options.get("required", not nullable),
        "autoPopulate": options.get("autoPopulate", True),
        "nullable": nullable,
    }
    return {"sqlType": "UUID", **options, "__tenancy": tenancy}


def _definition(inferred: Inferred, options: Json, implicitly_required: bool) -> Json:
    if "__tenancy" in options:
        implicitly_required = True
    elif inferred.type in TO_MANY_TYPES:
        implicitly_required = False
    required = options.get("nullable") is not True and options.get("required", implicitly_required)
    field: Json = {"type": inferred.type, "required": required}
    if inferred.default is not UNDEFINED:
        field["default"] = inferred.default
    field |= {key: options[key] for key in _OPTIONS_ON_FIELD if key in options}
    meta = {key: value for key, value in options.items() if key != "related"}
    if inferred.underlying_type:
        meta["underlyingType"] = inferred.underlying_type
    return field | {"_meta": meta} if meta else field


def _settled_keys(field: Json, initializer: Node | None, required_varies: bool) -> list[str]:
    written = text_of(initializer)
    is_plain = not written.startswith("-") and "\\" not in written
    keys = ["type", "unique"] if is_plain or field["type"] == "text" else ["unique"]
    if not required_varies or field.get("_meta", {}).keys() & {"required", "nullable"}:
        keys.append("notNull")
    if is_plain and field["type"] != "json" and ("default" in field or initializer is None):
        keys.append("default")
    return keys


def _method(node: Node, name: str, modifiers: set[str]) -> Json:
    parameters = []
    for parameter in operands(node.child_by_field_name("parameters")):
        field = parameter.child_by_field_name
        default = literal(field("value"))
        parameters.append(
            {
                "name": " ".join(text_of(field("pattern")).split()),
                "type": _type_text(field("type")),
                "optional": parameter.type == "optional_parameter" or field("value") is not None,
                **({"default": default} if isinstance(default, str) else {}),
            }
        )
    return {
        "name": name,
        "async": "async" in modifiers,
        "parameters": parameters,
        "returnType": _type_text(node.child_by_field_name("return_type")),
        "isStatic": "static" in modifiers,
        "isPublic": True,
    }
