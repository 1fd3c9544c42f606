"""Argument types that tools share, and the check of a call against a function's signature."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, WithJsonSchema
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from smrt_diag.codes import Diagnostic, calls
from smrt_diag.errors import ArgumentError
from smrt_diag.tools.json_schemas import ArgumentSchemas

MAX_LIMIT = 500

HOST_ONLY = object()
"""Marks an argument that the library and the command line take, and a remote caller cannot."""


class WireName(NamedTuple):
    """Gives an argument's JSON name, where that is not its Python name in camel case."""

    name: str


def _clamp_limit(value: object) -> object:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(min(max(value, 1), MAX_LIMIT))
    return value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


if TYPE_CHECKING:
    from sqlalchemy import URL, Engine
    from sqlalchemy.ext.asyncio import AsyncEngine

    DatabaseLike = str | PathLike[str] | URL | Engine | AsyncEngine | None
else:
    DatabaseLike = Any  # the resolver checks it; naming the classes would import SQLAlchemy

AS_STRING = WithJsonSchema({"type": "string"})
PathArgument = Annotated[str | PathLike[str] | None, AS_STRING]
EngineName = Annotated[Literal["sqlite", "postgres", "duckdb"] | None, BeforeValidator(_lower)]
ProjectPath = Annotated[
    PathArgument,
    WireName("projectPath"),
    Field(description="Project root. Default: the current folder."),
]
Limit = Annotated[
    int, BeforeValidator(_clamp_limit), Field(description=f"Entries per list, 1 to {MAX_LIMIT}.")
]
Cursor = Annotated[str | None, Field(description="`nextCursor` of the previous page.")]


class DatabaseArguments(TypedDict, total=False):
    """How every database tool finds its database."""

    project: ProjectPath
    db_url: Annotated[
        DatabaseLike, AS_STRING, Field(description="URL or file. Default: the project's database.")
    ]
    db_type: Annotated[EngineName, Field(description="Engine, where the URL does not say.")]
    env_file: Annotated[PathArgument, HOST_ONLY]
    timeout: Annotated[float | None, HOST_ONLY, Field(gt=0, le=86_400)]


class Parameter(NamedTuple):
    name: str
    wire_name: str
    annotation: Any
    required: bool
    default: Any
    host_only: bool


class Signature:
    """A tool function's parameters. `**x: Unpack[SomeTypedDict]` counts as its keys."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.parameters = {found.name: found for found in _parameters(function)}
        self.remote = {p.wire_name: p for p in self.parameters.values() if not p.host_only}

    @cached_property
    def _adapter(self) -> TypeAdapter[dict[str, Any]]:
        fields = {
            p.wire_name: p.annotation if p.required else NotRequired[p.annotation]
            for p in self.parameters.values()
        }
        return TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]

    def json_schema(self) -> dict[str, Any]:
        """Return the schema of what a remote caller may send."""
        schema = self._adapter.json_schema(schema_generator=ArgumentSchemas)
        schema["properties"] = {name: schema["properties"][name] for name in self.remote}
        for name, parameter in self.remote.items():
            if isinstance(parameter.default, str | int | float):
                schema["properties"][name]["default"] = parameter.default
        schema.pop("title", None)
        return schema

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Validate arguments given by their Python names."""
        if unknown := sorted(arguments.keys() - self.parameters.keys()):
            raise ArgumentError(f"{unknown[0]}: no such argument")
        wire_names = {name: self.parameters[name].wire_name for name in arguments}
        try:
            checked = self._adapter.validate_python(
                {wire_names[name]: value for name, value in arguments.items()}
            )
        except ValidationError as error:
            raise ArgumentError(_first_problem(error)) from None
        return {name: checked[wire_name] for name, wire_name in wire_names.items()}

    def from_wire(self, remote: Mapping[str, Any]) -> tuple[dict[str, Any], list[Diagnostic]]:
        """Rename JSON arguments to Python's names, with a warning for each unknown one."""
        known, warnings = {}, []
        for key, value in remote.items():
            if key not in self.remote:
                self._refuse_near_miss(key)
                warnings.append(calls.UNKNOWN_ARGUMENT.diagnostic(f"{key[:80]}: ignored"))
            elif value is not None:
                known[self.remote[key].name] = value
        return known, warnings

    def _refuse_near_miss(self, key: str) -> None:
        # Ignoring `db_url` or `tenant_id` would answer another question than the one asked.
        for parameter in self.parameters.values():
            if _bare(key) in (_bare(parameter.name), _bare(parameter.wire_name)):
                if parameter.host_only:
                    raise ArgumentError(f"{key}: only whoever starts the server can set this")
                raise ArgumentError(f"{key}: the argument is spelled {parameter.wire_name}")


def _bare(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def _first_problem(error: ValidationError) -> str:
    # Never the input value: it may be a URL with a password.
    problem = error.errors(include_input=False)[0]
    path = [str(part) for part in problem["loc"] if str(part).isalnum() and part != "str"]
    return f"{'.'.join(path)}: {problem['msg'].removeprefix('Value error, ')}"


def _parameters(function: Callable[..., object]) -> Iterator[Parameter]:
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and get_origin(hints.get(name)) is Unpack:
            (shared,) = get_args(hints[name])
            for key, hint in get_type_hints(shared, include_extras=True).items():
                yield _parameter(key, hint, None)
        elif parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield _parameter(name, hints.get(name, Any), parameter.default)
        else:
            raise TypeError(f"a tool's arguments are passed by name, and {parameter} cannot be")


def _parameter(name: str, annotation: Any, default: Any) -> Parameter:
    marks = getattr(annotation, "__metadata__", ())
    renames = [mark.name for mark in marks if isinstance(mark, WireName)]
    required = default is inspect.Parameter.empty
    return Parameter(
        name,
        renames[-1] if renames else to_camel(name),
        annotation,
        required,
        None if required else default,
        any(mark is HOST_ONLY for mark in marks),
    )
