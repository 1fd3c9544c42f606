"""Reading decorators, and as much of their options as the text alone says."""

from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.javascript.evaluator import Script
from smrt_diag.javascript.syntax import line_of, operands, text_of, unwrap
from smrt_diag.javascript.values import UNDEFINED, JsObject, UnknownValueError
from smrt_diag.registry.records import Json
from smrt_diag.registry.scan.modules import Module, Sources

# Without one of these a table would come out wrong. Any other option may stay unknown.
_SCHEMA_OPTIONS = frozenset(
    {
        *("tableName", "tableStrategy", "idType", "conflictColumns", "indexes", "tenantScoped"),
        *("abstract", "sensitive", "mode", "field", "type", "sqlType", "related", "default"),
        *("required", "nullable", "unique", "indexed", "transient", "constraint"),
        *("onDelete", "onUpdate"),
    }
)


class Decorator(NamedTuple):
    name: str
    arguments: list[Node]


class Doubt(NamedTuple):
    """Something that decides a class's table, and that only running the code would tell."""

    reason: str
    path: str
    line: int


class DecoratorReader:
    """Reads the decorators of one class and of its members."""

    def __init__(self, sources: Sources, module: Module) -> None:
        self.sources, self.module = sources, module
        self.doubts: list[Doubt] = []
        self._script = Script(module.root)

    def decorators(self, *holders: Node) -> list[Decorator]:
        found = []
        for holder in holders:
            for decorator in holder.children_by_field_name("decorator"):
                call = operands(decorator)[0]
                name = self.module.original_name(
                    text_of(call.child_by_field_name("function") or call)
                )
                found.append(Decorator(name, operands(call.child_by_field_name("arguments"))))
        return found

    def options(self, decorator: Decorator, position: int = 0) -> Json:
        """Return the object that is a decorator's argument."""
        if position >= len(decorator.arguments):
            return {}
        argument = decorator.arguments[position]
        try:
            with self._script.step(argument):
                written = self._script.evaluate(argument)
                if not isinstance(written, JsObject):
                    return {}
                names = written.names()
        except UnknownValueError as unknown:
            self._doubt(f"the options of @{decorator.name}", unknown, argument)
            return {}
        options = {}
        for name in names:
            try:
                if (value := written.get(name)) is not UNDEFINED:
                    options[name] = self._script.to_data(value)
            except UnknownValueError as unknown:
                if name in _SCHEMA_OPTIONS:
                    self._doubt(f"{name} of @{decorator.name}", unknown, argument)
        return options

    def related_class(self, decorator: Decorator) -> str | None:
        """Return the class that `Name`, `'Name'` or `() => Name` stands for."""
        if not decorator.arguments:
            return None
        target = unwrap(decorator.arguments[0])
        if target.type == "arrow_function":
            target = unwrap(target.child_by_field_name("body") or target)
        try:
            value = self._script.evaluate(target)
        except UnknownValueError as unknown:
            self._doubt(f"the target of @{decorator.name}", unknown, target)
            return None
        return value if isinstance(value, str) else self.module.original_name(text_of(target))

    def _doubt(self, subject: str, unknown: UnknownValueError, node: Node) -> None:
        reason = f"{subject} cannot be worked out, because {unknown.reason}"
        self.doubts.append(Doubt(reason, self.module.path, line_of(node)))
