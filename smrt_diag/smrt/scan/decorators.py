"""Reading decorators, and as much of their options as the text alone says."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.evaluator import Script
from smrt_diag.smrt.javascript.syntax import line_of, operands, text_of, unwrap
from smrt_diag.smrt.javascript.values import UNDEFINED, JsObject, UnknownValueError, Value, member
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.scan.modules import Module, Sources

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
        self._scripts: dict[Module, Script] = {}
        self._script = self._script_of(module)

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
        options: Json = {}
        for argument in decorator.arguments[position : position + 1]:
            with self._doubting(f"the options of @{decorator.name}", argument):
                written = self._script.evaluate(argument)
                for name in written.names() if isinstance(written, JsObject) else ():
                    subject = f"{name} of @{decorator.name}" if name in _SCHEMA_OPTIONS else None
                    with self._doubting(subject, argument):
                        if (value := member(written, name)) is not UNDEFINED:
                            options[name] = self._script.to_data(value)
        return options

    def related_class(self, decorator: Decorator) -> str | None:
        """Return what `Name`, `Name.column`, `'Name'` or `() => Name` stands for."""
        for target in map(_returned, decorator.arguments[:1]):
            with self._doubting(f"the target of @{decorator.name}", target):
                if isinstance(value := self._script.evaluate(target), str):
                    return value
                name, dot, rest = text_of(target).partition(".")
                imported = self.module.imports.get(name)
                is_namespace = imported and imported.exported == "*"
                return rest if is_namespace else self.module.original_name(name) + dot + rest
        return None

    @contextmanager
    def _doubting(self, subject: str | None, node: Node) -> Iterator[None]:
        """Leave the block if a value is unknown, and record that if there is a `subject`."""
        try:
            yield
        except (UnknownValueError, RecursionError) as error:
            cause = (
                error.reason if isinstance(error, UnknownValueError) else "imports go in a circle"
            )
            if subject:
                reason = f"{subject} cannot be worked out, because {cause}"
                self.doubts.append(Doubt(reason, self.module.path, line_of(node)))

    def _script_of(self, module: Module) -> Script:
        if module not in self._scripts:
            self._scripts[module] = Script(module.root, imports=partial(self._imported, module))
        return self._scripts[module]

    def _imported(self, importer: Module, specifier: str, name: str) -> Value:
        for path in self.sources.declaring_files(importer, specifier, name):
            module = self.sources.module(path)
            if name in module.constants and not module.error:
                return self._script_of(module).variable(name)
        return UNDEFINED


def _returned(argument: Node) -> Node:
    """Return what a function does nothing but return, or else the argument itself."""
    node = unwrap(argument)
    node = node.child_by_field_name("body") or node
    for wrapper in ("statement_block", "return_statement"):
        if node.type == wrapper and len(inner := operands(node)) == 1:
            node = inner[0]
    return unwrap(node)
