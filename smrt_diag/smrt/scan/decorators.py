"""Reading decorators, and as much of their options as the text alone says."""

from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.evaluator import Script
from smrt_diag.smrt.javascript.syntax import line_of, operands, text_of, unwrap
from smrt_diag.smrt.javascript.values import UNDEFINED, JsObject, UnknownValueError, Value, member
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.scan.modules import Module, Sources

# Without one of these a table would come out wrong. Any other option may stay unknown.
_CLASS_OPTIONS = ("tableName", "tableStrategy", "idType", "conflictColumns", "indexes", "abstract")
_TENANT_OPTIONS = ("tenantScoped", "mode", "field")
_COLUMN_OPTIONS = ("type", "sqlType", "default", "required", "nullable", "unique", "indexed")
_KEY_OPTIONS = ("related", "constraint", "onDelete", "onUpdate")
_STORAGE_OPTIONS = ("transient", "sensitive")
_SCHEMA_OPTIONS = frozenset(
    _CLASS_OPTIONS + _TENANT_OPTIONS + _COLUMN_OPTIONS + _KEY_OPTIONS + _STORAGE_OPTIONS
)

# Each file's script bounds only its own depth, so a circle of imports can still overflow the stack.
_UNKNOWABLE = (UnknownValueError, RecursionError)


class Decorator(NamedTuple):
    name: str  # as its package exports it, whatever the file calls it
    arguments: list[Node]


class Doubt(NamedTuple):
    """Something that decides a class's table, and that only running the code would tell."""

    reason: str
    path: str
    line: int


class DecoratorReader:
    """Reads the decorators of one class in `module`, and of its members.

    An option that cannot be worked out is left out. If the table depends on it, it is added to
    `doubts`.
    """

    def __init__(self, sources: Sources, module: Module) -> None:
        self.sources = sources
        self.module = module
        self.doubts: list[Doubt] = []
        self._scripts: dict[Module, Script] = {}
        self._script = self._script_of(module)

    def decorators(self, *holders: Node) -> list[Decorator]:
        """Return the decorators that are written on these nodes, in order."""
        found = []
        for holder in holders:
            for decorator in holder.children_by_field_name("decorator"):
                expression = operands(decorator)[0]  # `smrt(...)`, or a bare `smrt`
                written_name = text_of(expression.child_by_field_name("function") or expression)
                arguments = operands(expression.child_by_field_name("arguments"))
                found.append(Decorator(self.module.original_name(written_name), arguments))
        return found

    def options(self, decorator: Decorator, position: int = 0) -> Json:
        """Return the known properties of the object that is a decorator's argument."""
        if position >= len(decorator.arguments):
            return {}
        argument = decorator.arguments[position]
        try:
            written = self._script.evaluate(argument)
            names = written.names() if isinstance(written, JsObject) else []
        except _UNKNOWABLE as error:
            self._doubt(f"the options of @{decorator.name}", argument, error)
            return {}
        options: Json = {}
        for name in names:
            try:
                value = member(written, name)
                if value is not UNDEFINED:
                    options[name] = self._script.to_data(value)
            except _UNKNOWABLE as error:
                if name in _SCHEMA_OPTIONS:
                    self._doubt(f"{name} of @{decorator.name}", argument, error)
        return options

    def related_class(self, decorator: Decorator) -> str | None:
        """Return what a first argument `Name`, `Name.column`, `'Name'` or `() => Name` names."""
        if not decorator.arguments:
            return None
        target = _returned(decorator.arguments[0])
        try:
            value = self._script.evaluate(target)
        except _UNKNOWABLE as error:
            self._doubt(f"the target of @{decorator.name}", target, error)
            return None
        if isinstance(value, str):
            return value
        name, dot, rest = text_of(target).partition(".")
        imported = self.module.imports.get(name)
        if imported and imported.exported == "*":  # `models.Name`
            return rest
        return self.module.original_name(name) + dot + rest

    def _doubt(self, subject: str, node: Node, error: Exception) -> None:
        cause = error.reason if isinstance(error, UnknownValueError) else "imports go in a circle"
        reason = f"{subject} cannot be worked out, because {cause}"
        self.doubts.append(Doubt(reason, self.module.path, line_of(node)))

    def _script_of(self, module: Module) -> Script:
        if module not in self._scripts:
            self._scripts[module] = Script(module.root, imports=partial(self._imported, module))
        return self._scripts[module]

    def _imported(self, importer: Module, specifier: str, name: str) -> Value:
        """Return a constant that another file of the package exports, or else `UNDEFINED`."""
        for path in self.sources.declaring_files(importer, specifier, name):
            module = self.sources.module(path)
            if name in module.constants and not module.error:
                return self._script_of(module).variable(name)
        return UNDEFINED


def _returned(argument: Node) -> Node:
    """Return the `x` of `() => x` or `() => { return x }`, or else the argument itself."""
    node = unwrap(argument)
    node = node.child_by_field_name("body") or node
    for wrapper in ("statement_block", "return_statement"):
        inner = operands(node)
        if node.type == wrapper and len(inner) == 1:
            node = inner[0]
    return unwrap(node)
