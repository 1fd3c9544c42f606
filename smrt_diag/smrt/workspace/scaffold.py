"""TypeScript source for a new model class. A caller's text becomes a literal or a comment."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from smrt_diag.codes import Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.errors import ArgumentError
from smrt_diag.smrt.manifests.fields import BASE_FIELDS, TO_MANY_TYPES
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.workspace.class_spec import (
    ClassOptions,
    Property,
    Relationship,
    Tenancy,
    is_identifier,
)
from smrt_diag.text.escaping import printable

_CORE = "@happyvertical/smrt-core"
_TENANCY = "@happyvertical/smrt-tenancy"
_MAX_EXACT_INTEGER = 2**53 - 1
_MAX_NESTING = 32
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
_SURFACES = {
    "api": {"include": ["list", "get", "create", "update"], "exclude": ["delete"]},
    "mcp": {"include": ["list", "get"]},
    "cli": True,
}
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
        self.tenant_fields = [self.tenancy["field"]] if self.tenancy else []
        self._refuse_repeats()

    def source(self) -> str:
        members = [
            *([self._tenant_member()] if self.declares_tenant else []),
            *map(_property_member, self.properties),
            *map(_relationship_member, self.relationships),
            _CONSTRUCTOR,
        ]
        lines = [
            *self._imports(),
            "",
            *([f"@TenantScoped({_literal(self.tenancy)})"] if self.tenancy else []),
            self._smrt_decorator(),
            f"export class {self.name} extends {self.base} {{",
            "\n\n".join(members),
            "}",
            *(self._companion_notes() if self.options.get("include_companion_snippets") else []),
        ]
        return "\n".join(lines) + "\n"

    def warnings(self) -> list[Diagnostic]:
        stored = [link for link in self.relationships if link["type"] not in TO_MANY_TYPES]
        fields = [member["name"] for member in [*self.properties, *stored]] + self.tenant_fields
        columns = set(map(column_name, [*BASE_FIELDS, *fields]))
        return [
            codes.UNKNOWN_CONFLICT_COLUMN.diagnostic(f"{self.name} has no column {column}")
            for column in self._conflict_columns()
            if column not in columns
        ]

    def _refuse_repeats(self) -> None:
        seen = {column_name(name): name for name in self.tenant_fields if self.declares_tenant}
        for name in [member["name"] for member in [*self.properties, *self.relationships]]:
            column = column_name(name)
            if column in seen:
                raise ArgumentError(f"{seen[column]} and {name} would share the column {column}")
            seen[column] = name

    def _imports(self) -> list[str]:
        names = {self.base, "smrt", *(link["type"] for link in self.relationships)}
        if any(map(_field_options, self.properties)):
            names.add("field")
        lines = [f"import {{ {', '.join(sorted(names))} }} from '{_CORE}';"]
        if self.tenancy:
            decorators = "TenantScoped, tenantId" if self.declares_tenant else "TenantScoped"
            lines.append(f"import {{ {decorators} }} from '{_TENANCY}';")
        return lines

    def _conflict_columns(self) -> list[str]:
        if "conflict_columns" in self.options:
            return self.options["conflict_columns"]
        if self.options.get("template") not in ("global-catalog", "optional-catalog"):
            return []
        # Without the tenant in the key, one tenant's save would overwrite another's row.
        return [*map(column_name, self.tenant_fields), "slug"]

    def _smrt_decorator(self) -> str:
        config = {
            "tableName": self.options.get("table_name"),
            "conflictColumns": self._conflict_columns(),
            **{k: v for k, v in _SURFACES.items() if self.options.get(f"include_{k}_config", True)},
        }
        entries = "".join(
            f"  {key}: {_literal(value)},\n" for key, value in config.items() if value
        )
        return f"@smrt({{\n{entries}}})" if entries else "@smrt()"

    def _tenant_member(self) -> str:
        name = self.tenancy["field"]
        if self.tenancy["mode"] == "optional":
            return _member("@tenantId({ nullable: true })", name, "string | null = null")
        return _member("@tenantId()", name, "string = ''")

    def _companion_notes(self) -> list[str]:
        return [
            "",
            "/*",
            f" * Export {self.name} from the package's entry point, and import this file wherever",
            " * the package registers its objects.",
            *([f" * package.json must list {_TENANCY}."] if self.tenancy else []),
            " */",
        ]


def _tenancy(options: ClassOptions) -> Tenancy:
    preset = _TEMPLATE_TENANCY.get(options.get("template", "basic"), {})
    asked = options.get("tenant_scoped", bool(preset))
    if asked is False:
        return {}
    tenancy: Tenancy = {"mode": "required", "field": "tenantId"}
    return tenancy | preset | ({} if asked is True else asked)


def _is_nullable(spec: Property) -> bool:
    return spec.get("nullable", "defaultValue" in spec and spec["defaultValue"] is None)


def _property_member(spec: Property) -> str:
    annotation = _TYPES[spec["type"]][0] + (" | null" if _is_nullable(spec) else "")
    options = _field_options(spec)
    decorator = f"@field({_literal(options)})" if options else ""
    typed = f"{annotation} = {_initializer(spec)}"
    return _member(decorator, spec["name"], typed, spec.get("description"))


def _field_options(spec: Property) -> dict[str, object]:
    options = {key: value for key, value in spec.items() if key not in ("name", "defaultValue")}
    initializer = _initializer(spec)
    # The scanner infers a type from the initializer's text, so say it where that would mislead.
    misleads = {
        "decimal": not initializer[0].isdigit(),
        "json": initializer[0] not in "{[",
    }
    if not misleads.get(spec["type"]):
        del options["type"]
    elif spec.get("defaultValue") is not None:  # once told the type, it reads no initializer
        options["default"] = spec["defaultValue"]
    return options


def _initializer(spec: Property) -> str:
    kind, value = spec["type"], spec.get("defaultValue")
    if value is None and _is_nullable(spec):
        return "null"
    if "defaultValue" not in spec:
        return _TYPES[kind][1]
    try:
        return _typed_literal(kind, value)
    except (ValueError, OverflowError):
        raise ArgumentError(f"{spec['name']}: defaultValue is not a valid {kind} value") from None


def _typed_literal(kind: str, value: Any) -> str:
    is_number = type(value) in (int, float)
    if kind == "integer" and is_number and value == int(value) and abs(value) <= _MAX_EXACT_INTEGER:
        return str(int(value))
    if kind == "decimal" and is_number:
        digits, e, exponent = _literal(float(value)).partition("e")
        return (digits if "." in digits else f"{digits}.0") + e + exponent
    if kind == "datetime" and isinstance(value, str) and _ISO_DATE.fullmatch(value):
        datetime.fromisoformat(value)
        return f"new Date({_literal(value)})"
    if kind == "json" or (kind, type(value)) in (("text", str), ("boolean", bool)):
        return _literal(value)
    raise ValueError


def _relationship_member(spec: Relationship) -> str:
    name, kind = spec["name"], spec["type"]
    target = _TARGET.fullmatch(spec["related"])
    if not target or not is_identifier(target["name"]):
        raise ArgumentError(f"{name}: related must be `Class` or `@scope/package:Class`")
    if kind == "crossPackageRef" and not target["package"]:
        raise ArgumentError(f"{name}: a crossPackageRef names its target `@scope/package:Class`")
    options = {key: value for key, value in spec.items() if key not in ("name", "type", "related")}
    arguments = ", ".join(_literal(value) for value in (spec["related"], options) if value)
    if kind in TO_MANY_TYPES:
        typed = "unknown[] = []"
    else:
        typed = "string | null = null" if spec.get("nullable") else "string = ''"
    return _member(f"@{kind}({arguments})", name, typed, spec.get("description"))


def _member(decorator: str, name: str, typed: str, description: str | None = None) -> str:
    prose = printable(" ".join((description or "").split())).replace("*/", "*\\/")
    key = _literal(name) if name in _MISREAD_NAMES else name
    lines = (prose and f"/** {prose} */", decorator, f"{key}: {typed};")
    return "\n".join(f"  {line}" for line in lines if line)


def _literal(value: object, depth: int = 0) -> str:
    """Spell a JSON value as a JavaScript literal, or raise `ValueError`."""
    if depth > _MAX_NESTING:
        raise ValueError
    if isinstance(value, str):
        return "'" + "".join(map(_escaped, value)) + "'"
    if isinstance(value, list):
        return "[" + ", ".join(_literal(item, depth + 1) for item in value) + "]"
    if isinstance(value, Mapping):
        pairs = [f"{_key(str(key))}: {_literal(item, depth + 1)}" for key, item in value.items()]
        return "{ " + ", ".join(pairs) + " }" if pairs else "{}"
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return json.dumps(value)
    raise ValueError


def _key(name: str) -> str:
    if name == "__proto__":  # written plainly, it would set the object's prototype
        return "['__proto__']"
    return name if is_identifier(name) else _literal(name)


def _escaped(character: str) -> str:
    if character in "'\\":
        return "\\" + character
    return character if character.isprintable() else json.dumps(character)[1:-1]
