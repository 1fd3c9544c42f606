"""A tool function's parameters, and the check of a call against them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    NamedTuple,
    NotRequired,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

from typing_extensions import TypedDict

from smrt_diag.codes import Diagnostic, calls
from smrt_diag.errors import ArgumentError
from smrt_diag.tools.arguments import Argument

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError


class Parameter(NamedTuple):
    name: str
    annotation: Any
    facts: Argument
    required: bool
    default: Any

    @property
    def wire_name(self) -> str:
        if self.facts.wire_name:
            return self.facts.wire_name
        first, *rest = self.name.split("_")
        return first + "".join(word.capitalize() for word in rest)

    @property
    def host_only(self) -> bool:
        return self.facts.host_only


class Signature:
    """The parameters of a function. `**x: Unpack[SomeTypedDict]` counts as its keys.

    A call is checked in two steps. `check_types` has pydantic check what the library or a remote
    caller sent; on the command line, click has done that. `apply_rules` holds for all three.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self._python = inspect.signature(function)
        self.parameters = {found.name: found for found in _parameters(function, self._python)}
        self.remote = {p.wire_name: p for p in self.parameters.values() if not p.host_only}

    def json_schema(self) -> dict[str, Any]:
        """Return the schema of what a remote caller may send."""
        from smrt_diag.tools.json_schemas import ArgumentSchemas, without_references

        schema = without_references(self._adapter.json_schema(schema_generator=ArgumentSchemas))
        schema["properties"] = {name: schema["properties"][name] for name in self.remote}
        for name, parameter in self.remote.items():
            if parameter.facts.description:
                schema["properties"][name]["description"] = parameter.facts.description
            if isinstance(parameter.default, str | int | float):
                schema["properties"][name]["default"] = parameter.default
        schema.pop("title", None)
        return schema

    def by_name(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments of a Python call, all under their names."""
        try:
            return {**self._python.bind_partial(*positional).arguments, **named}
        except TypeError:
            raise ArgumentError("too many positional arguments; pass them by name") from None

    def check_types(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments, given by their Python names, as values of their declared types."""
        from pydantic import ValidationError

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

    def apply_rules(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return well-typed arguments in their usual form, or refuse one that breaks its rule."""
        usual = dict(arguments)
        for name, value in arguments.items():
            parameter = self.parameters[name]
            if parameter.facts.rule and value is not None:
                try:
                    usual[name] = parameter.facts.rule(value)
                except ValueError as error:
                    raise ArgumentError(f"{parameter.wire_name}: {error}") from None
        return usual

    def from_wire(self, remote: Mapping[str, Any]) -> tuple[dict[str, Any], list[Diagnostic]]:
        """Rename JSON arguments to Python's names, with a warning for each unknown one."""
        known, warnings = {}, []
        for key, value in remote.items():
            if key not in self.remote:
                self._refuse_near_miss(key)
                warnings.append(calls.UNKNOWN_ARGUMENT.diagnostic(f"{key[:80]}: ignored"))
            elif not is_blank(value) or (value is not None and self.remote[key].required):
                known[self.remote[key].name] = value
        return known, warnings

    @cached_property
    def _adapter(self) -> "TypeAdapter[dict[str, Any]]":
        from pydantic import TypeAdapter

        fields = {p.wire_name: _pydantic_type(p) for p in self.parameters.values()}
        return TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]

    def _refuse_near_miss(self, key: str) -> None:
        # Ignoring `db_url` or `tenant_id` would answer another question than the one asked.
        for parameter in self.parameters.values():
            if _bare(key) in (_bare(parameter.name), _bare(parameter.wire_name)):
                if parameter.host_only:
                    raise ArgumentError(f"{key}: only whoever starts the server can set this")
                raise ArgumentError(f"{key}: the argument is spelled {parameter.wire_name}")


def _pydantic_type(parameter: Parameter) -> object:
    from pydantic import WithJsonSchema

    annotation = parameter.facts.accepts or parameter.annotation
    if parameter.facts.json_schema:
        annotation = Annotated[annotation, WithJsonSchema(parameter.facts.json_schema())]
    return annotation if parameter.required else NotRequired[annotation]


def is_blank(value: object) -> bool:
    """Some models fill every optional argument, with an empty string if they have nothing."""
    return value is None or (isinstance(value, str) and not value.strip())


def _bare(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def _first_problem(error: "ValidationError") -> str:
    # Never the input value: it may be a URL with a password.
    problem = error.errors(include_input=False)[0]
    path = [str(part) for part in problem["loc"] if str(part).isalnum() and part != "str"]
    return f"{'.'.join(path)}: {problem['msg'].removeprefix('Value error, ')}"


def _parameters(
    function: Callable[..., object], signature: inspect.Signature
) -> Iterator[Parameter]:
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and get_origin(hints.get(name)) is Unpack:
            (shared,) = get_args(hints[name])
            for key, hint in get_type_hints(shared, include_extras=True).items():
                yield Parameter(key, hint, _facts(hint), required=False, default=None)
        elif parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            hint = hints.get(name, Any)
            required = parameter.default is parameter.empty
            default = None if required else parameter.default
            yield Parameter(name, hint, _facts(hint), required, default)
        else:
            raise TypeError(f"a tool's arguments are passed by name, and {parameter} cannot be")


def _facts(annotation: object) -> Argument:
    """Merge the `Argument` marks of an annotation."""
    facts: dict[str, Any] = {}
    for mark in getattr(annotation, "__metadata__", ()):
        if isinstance(mark, Argument):
            facts |= {name: value for name, value in mark._asdict().items() if value}
    return Argument(**facts)
