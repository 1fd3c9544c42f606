"""TypeScript source for a new model class. A caller's text becomes a literal or a comment."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from smrt_diag.codes import Diagnostic
from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.manifests.fields import BASE_FIELDS, TO_MANY_TYPES
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.class_spec import (
    ClassOptions,
    Property,
    Relationship,
    Tenancy,
    is_identifier,
)
from smrt_diag.smrt.workspace.literals import decimal_literal, literal
from smrt_diag.smrt.workspace.loose_json import is_number
from smrt_diag.text.escaping import printable

_CORE_PACKAGE = "@happyvertical/smrt-core"
_TENANCY_PACKAGE = "@happyvertical/smrt-tenancy"
_MAX_EXACT_INTEGER = 2**53 - 1
_TYPES = {  # the TypeScript type, and the initializer when no default is given
    "text": ("string", "''"),
    "integer": ("number", "0"),
    "decimal": ("number", "0.0"),
    "boolean": ("boolean", "false"),
    "datetime": ("Date", "new Date()"),
    "json": ("any", "{}"),
}
_MISREAD_NAMES = ("abstract", "accessor")  # unquoted, some parsers take them for modifiers
_TEMPLATE_TENANCY: dict[str, Tenancy] = {
    "optional-catalog": {"mode": "optional"},
    "tenant-project-object": {"mode": "required"},
    "tenant-event-log-object": {"mode": "optional"},
}
# The `@smrt` options that `include_api_config` and its like stand for.
_SURFACES = {
    "api": {"include": ["list", "get", "create", "update"], "exclude": ["delete"]},
    "mcp": {"include": ["list", "get"]},
    "cli": True,
}
# What a relationship refers to: `Class` or `@scope/package:Class`, perhaps with `.field`.
_TARGET = re.compile(r"(?:(?P<package>(?:@[\w.~-]+/)?[\w.~-]+):)?(?P<name>[^.]+)(?:\.\w+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?")
_CONSTRUCTOR = """\
  constructor(options: any = {}) {
    super(options);
    Object.assign(this, options);
  }"""


class Scaffold:
    """One class to be written. Raises `ArgumentError` for a request that contradicts itself."""

    def __init__(self, name: str, properties: Sequence[Property], options: ClassOptions) -> None:
        self.name = name
        self.properties = properties
        self.options = options
        self.relationships = options.get("relationships", [])
        self.base = options.get("base_class", "SmrtObject")
        self.tenancy = _tenancy(options)
        self.declares_tenant = bool(self.tenancy) and options.get("include_tenant_id_field", True)
        self._refuse_shared_columns()

    def source(self) -> str:
        """Return the text of the class's file."""
        lines = [*self._imports(), ""]
        if self.tenancy:
            lines.append(f"@TenantScoped({literal(self.tenancy)})")
        lines.append(self._smrt_decorator())
        lines.append(f"export class {self.name} extends {self.base} {{")
        lines.append("\n\n".join(self._members()))
        lines.append("}")
        if self.options.get("include_companion_snippets"):
            lines += ["", *self._companion_comment()]
        return "\n".join(lines) + "\n"

    def warnings(self) -> list[Diagnostic]:
        """Return a warning for each conflict column that the class's table will not have."""
        fields = list(BASE_FIELDS)
        fields += [spec["name"] for spec in self.properties]
        fields += [link["name"] for link in self.relationships if link["type"] not in TO_MANY_TYPES]
        if self.tenancy:
            fields.append(self.tenancy["field"])
        columns = {column_name(name) for name in fields}
        return [
            codes.UNKNOWN_CONFLICT_COLUMN.diagnostic(f"{self.name} has no column {column}")
            for column in self._conflict_columns()
            if column not in columns
        ]

    def _refuse_shared_columns(self) -> None:
        """Raise `ArgumentError` if two fields, such as `unitPrice` and `unit_price`, collide."""
        names = [self.tenancy["field"]] if self.declares_tenant else []
        names += [spec["name"] for spec in self.properties]
        names += [link["name"] for link in self.relationships]
        names_by_column: dict[str, str] = {}
        for name in names:
            column = column_name(name)
            if column in names_by_column:
                first = names_by_column[column]
                raise ArgumentError(f"{first} and {name} would share the column {column}")
            names_by_column[column] = name

    def _members(self) -> list[str]:
        members = [self._tenant_member()] if self.declares_tenant else []
        members += [_property_member(spec) for spec in self.properties]
        members += [_relationship_member(link) for link in self.relationships]
        members.append(_CONSTRUCTOR)
        return members

    def _imports(self) -> list[str]:
        names = {self.base, "smrt"}
        names.update(link["type"] for link in self.relationships)  # each type is a decorator
        if any(_field_options(spec) for spec in self.properties):
            names.add("field")
        lines = [f"import {{ {', '.join(sorted(names))} }} from '{_CORE_PACKAGE}';"]
        if self.tenancy:
            decorators = "TenantScoped, tenantId" if self.declares_tenant else "TenantScoped"
            lines.append(f"import {{ {decorators} }} from '{_TENANCY_PACKAGE}';")
        return lines

    def _conflict_columns(self) -> list[str]:
        if "conflict_columns" in self.options:
            return self.options["conflict_columns"]
        if self.options.get("template") not in ("global-catalog", "optional-catalog"):
            return []
        if self.tenancy:
            # Without the tenant in the key, one tenant's save would overwrite another's row.
            return [column_name(self.tenancy["field"]), "slug"]
        return ["slug"]

    def _smrt_decorator(self) -> str:
        config: dict[str, object] = {}
        if table_name := self.options.get("table_name"):
            config["tableName"] = table_name
        if conflict_columns := self._conflict_columns():
            config["conflictColumns"] = conflict_columns
        for surface, setting in _SURFACES.items():
            if self.options.get(f"include_{surface}_config", True):
                config[surface] = setting
        if not config:
            return "@smrt()"
        entries = [f"  {key}: {literal(value)}," for key, value in config.items()]
        return "\n".join(["@smrt({", *entries, "})"])

    def _tenant_member(self) -> str:
        name = self.tenancy["field"]
        if self.tenancy["mode"] == "optional":
            return _member("@tenantId({ nullable: true })", name, "string | null = null")
        return _member("@tenantId()", name, "string = ''")

    def _companion_comment(self) -> list[str]:
        lines = [
            "/*",
            f" * Export {self.name} from the package's entry point, and import this file wherever",
            " * the package registers its objects.",
        ]
        if self.tenancy:
            lines.append(f" * package.json must list {_TENANCY_PACKAGE}.")
        lines.append(" */")
        return lines


def _tenancy(options: ClassOptions) -> Tenancy:
    """Return the options of `@TenantScoped`, or nothing if the class is not scoped to a tenant.

    What the caller asked for wins over the template, and that over the defaults.
    """
    preset = _TEMPLATE_TENANCY.get(options.get("template", "basic"), {})
    asked = options.get("tenant_scoped", bool(preset))
    if asked is False:
        return {}
    tenancy: Tenancy = {"mode": "required", "field": "tenantId"}
    tenancy.update(preset)
    if asked is not True:
        tenancy.update(asked)
    return tenancy


def _is_nullable(spec: Property) -> bool:
    if "nullable" in spec:
        return spec["nullable"]
    return "defaultValue" in spec and spec["defaultValue"] is None


def _property_member(spec: Property) -> str:
    annotation, _ = _TYPES[spec["type"]]
    if _is_nullable(spec):
        annotation += " | null"
    options = _field_options(spec)
    decorator = f"@field({literal(options)})" if options else None
    declaration = f"{annotation} = {_initializer(spec)}"
    return _member(decorator, spec["name"], declaration, spec.get("description"))


def _field_options(spec: Property) -> dict[str, object]:
    """Return the options of a property's `@field`. Without any, it needs no decorator."""
    options = {key: value for key, value in spec.items() if key not in ("name", "defaultValue")}
    if _scanner_infers_type(spec):
        del options["type"]
    elif spec.get("defaultValue") is not None:  # once told the type, it reads no initializer
        options["default"] = spec["defaultValue"]
    return options


def _scanner_infers_type(spec: Property) -> bool:
    """Say whether s-m-r-t's scanner gets a property's type right from the initializer's text."""
    first_character = _initializer(spec)[0]
    if spec["type"] == "decimal":
        return first_character.isdigit()
    if spec["type"] == "json":
        return first_character in "{["
    return True


def _initializer(spec: Property) -> str:
    """Return what follows a property's `=`. Raises `ArgumentError` if the default does not fit."""
    kind = spec["type"]
    value = spec.get("defaultValue")
    if value is None and _is_nullable(spec):
        return "null"
    if "defaultValue" not in spec:
        _, empty_value = _TYPES[kind]
        return empty_value
    try:
        return _typed_literal(kind, value)
    except (ValueError, OverflowError):
        raise ArgumentError(f"{spec['name']}: defaultValue is not a valid {kind} value") from None


def _typed_literal(kind: str, value: Any) -> str:
    """Return a default as source text, or raise `ValueError` if it is not of that kind."""
    match kind:
        case "text" if isinstance(value, str):
            return literal(value)
        case "boolean" if isinstance(value, bool):
            return literal(value)
        case "integer" if _is_exact_integer(value):
            return str(int(value))
        case "decimal" if is_number(value):
            return decimal_literal(float(value))
        case "datetime" if isinstance(value, str) and _ISO_DATE.fullmatch(value):
            datetime.fromisoformat(value)  # raises for a day that does not exist
            return f"new Date({literal(value)})"
        case "json":
            return literal(value)
    raise ValueError(f"not a {kind} value")


def _is_exact_integer(value: Any) -> bool:
    """Say whether a value is a whole number that JavaScript holds without rounding."""
    return is_number(value) and value == int(value) and abs(value) <= _MAX_EXACT_INTEGER


def _relationship_member(spec: Relationship) -> str:
    name, kind = spec["name"], spec["type"]
    target = _TARGET.fullmatch(spec["related"])
    if not target or not is_identifier(target["name"]):
        raise ArgumentError(f"{name}: related must be `Class` or `@scope/package:Class`")
    if kind == "crossPackageRef" and not target["package"]:
        raise ArgumentError(f"{name}: a crossPackageRef names its target `@scope/package:Class`")

    arguments = literal(spec["related"])
    options = {key: value for key, value in spec.items() if key not in ("name", "type", "related")}
    if options:
        arguments += f", {literal(options)}"
    if kind in TO_MANY_TYPES:
        declaration = "unknown[] = []"
    elif spec.get("nullable"):
        declaration = "string | null = null"
    else:
        declaration = "string = ''"
    return _member(f"@{kind}({arguments})", name, declaration, spec.get("description"))


def _member(
    decorator: str | None, name: str, declaration: str, description: str | None = None
) -> str:
    """Return the indented lines of one field. `declaration` is its type and initializer."""
    lines = []
    if comment := _comment_text(description or ""):
        lines.append(f"/** {comment} */")
    if decorator:
        lines.append(decorator)
    key = literal(name) if name in _MISREAD_NAMES else name
    lines.append(f"{key}: {declaration};")
    return "\n".join(f"  {line}" for line in lines)


def _comment_text(text: str) -> str:
    """Return a text as one printable line that cannot end a block comment."""
    one_line = " ".join(text.split())
    return printable(one_line).replace("*/", "*\\/")
