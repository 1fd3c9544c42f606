"""What a caller may ask of a generated class."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from smrt_diag.smrt.manifests.classes import FRAMEWORK_BASES
from smrt_diag.smrt.manifests.fields import FRAMEWORK_INTERNALS

_STRICT_KEYS = ConfigDict(extra="forbid")  # a misspelt `nullable` would change the column
# The framework's own members, and names that JavaScript gives another meaning.
_TAKEN_FIELDS = ("__proto__", "constructor", *FRAMEWORK_INTERNALS)
_TAKEN_CLASSES = ("Date", "Object", "TenantScoped", *FRAMEWORK_BASES)


def is_identifier(name: str) -> bool:
    """Say whether a name has the form of a JavaScript identifier, in which `$` is a letter."""
    return name.replace("$", "_").isidentifier()


def _starts_with_capital(name: str) -> bool:
    # Not `isupper`: in a script without case, any letter will do.
    return name[0].isalpha() and not name[0].islower()


def _check_class_name(name: str) -> str:
    if not is_identifier(name) or not _starts_with_capital(name):
        raise ValueError("a class name is letters and digits, and starts with a capital")
    if name in _TAKEN_CLASSES:
        raise ValueError(f"{name} is taken by the framework or by JavaScript")
    return name


def _check_field_name(name: str) -> str:
    if not is_identifier(name):
        raise ValueError("a field name is letters, digits and `_`, and starts with no digit")
    if name in _TAKEN_FIELDS:
        raise ValueError(f"{name} is taken by the framework or by JavaScript")
    return name


ClassName = Annotated[str, AfterValidator(_check_class_name)]
FieldName = Annotated[str, AfterValidator(_check_field_name)]
SqlName = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
Template = Literal[
    "basic",
    "global-catalog",
    "optional-catalog",
    "tenant-project-object",
    "tenant-event-log-object",
    "cross-package-reference",
]


@with_config(_STRICT_KEYS)
class Property(TypedDict):
    name: FieldName
    type: Literal["text", "integer", "decimal", "boolean", "datetime", "json"]
    required: NotRequired[bool]
    nullable: NotRequired[bool]
    description: NotRequired[str]
    defaultValue: NotRequired[Annotated[Any, Field(description="A JSON value of that type.")]]


@with_config(_STRICT_KEYS)
class Relationship(TypedDict):
    name: FieldName
    type: Literal["foreignKey", "crossPackageRef", "oneToMany", "manyToMany"]
    related: Annotated[str, Field(description="`Class`, or `@scope/package:Class`.")]
    required: NotRequired[bool]
    nullable: NotRequired[bool]
    description: NotRequired[str]
    validate: NotRequired[bool]
    foreignKey: NotRequired[str]
    through: NotRequired[str]
    sourceKey: NotRequired[str]
    targetKey: NotRequired[str]


@with_config(_STRICT_KEYS)
class Tenancy(TypedDict, total=False):
    mode: Literal["required", "optional"]
    field: FieldName
    autoFilter: bool
    autoPopulate: bool
    allowSuperAdminBypass: bool


class ClassOptions(TypedDict, total=False):
    """The optional arguments of `generate_smrt_class`."""

    relationships: Annotated[list[Relationship], Field(description="Links to other classes.")]
    base_class: Annotated[
        Literal["SmrtObject", "SmrtCollection"], Field(description="Default: SmrtObject.")
    ]
    template: Annotated[
        Template, Field(description="Presets tenancy and the conflict key. Other arguments win.")
    ]
    table_name: Annotated[SqlName, Field(description="Default: the class name, made plural.")]
    conflict_columns: Annotated[list[SqlName], Field(description="Columns of the upsert key.")]
    tenant_scoped: Annotated[Tenancy | bool, Field(description="Adds `@TenantScoped`.")]
    include_tenant_id_field: Annotated[
        bool, Field(description="Declare the tenant field. Default: true.")
    ]
    include_api_config: Annotated[
        bool, Field(description="Limit the REST API to all but delete. Default: true.")
    ]
    include_mcp_config: Annotated[
        bool, Field(description="Limit MCP to list and get. Default: true.")
    ]
    include_cli_config: Annotated[bool, Field(description="Turn the CLI on. Default: true.")]
    include_companion_snippets: Annotated[
        bool, Field(description="Append a comment on exporting the class. Default: false.")
    ]
