"""Working out an expression's value from the text alone.

Nothing is evaluated until it is asked for, so an unknowable sibling does no harm.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import Any

from tree_sitter import Node

from smrt_diag.smrt.javascript import operators
from smrt_diag.smrt.javascript.changes import Change, after_changes, find_changes
from smrt_diag.smrt.javascript.modules import assigned_to_exports, default_exported, imported_names
from smrt_diag.smrt.javascript.outside import Host, outside_value, text_member
from smrt_diag.smrt.javascript.syntax import line_of, operands, text_of, unescape, unwrap
from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsArray,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
    is_nullish,
    is_truthy,
    member,
    to_number,
    to_text,
)

MAX_DEPTH = 64
MAX_STEPS = 200_000

_CHARACTERS_PER_STEP = 64
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration")
_VARIABLES = ("lexical_declaration", "variable_declaration")


class Script:
    """One parsed file. Every method raises `UnknownValueError` for what the text does not say.

    `imports` may give an imported value from its specifier and exported name, or else `UNDEFINED`.
    """

    def __init__(
        self,
        root: Node,
        host: Host | None = None,
        imports: Callable[[str, str], Value] = lambda specifier, name: UNDEFINED,
    ) -> None:
        self.root, self.host, self._imports = root, host, imports
        self.changes = cache(partial(find_changes, root=root))
        self._scope = Scope(self, root, None)
        self._depth = self._steps = 0

    def evaluate(self, node: Node) -> Value:
        """Evaluate an expression that stands at the file's top level, or in a class there."""
        return self._scope.evaluate(node)

    def variable(self, name: str) -> Value:
        return self._scope.look_up(name)

    def imported(self, specifier: str, name: str) -> Value:
        value = self._imports(specifier, name)
        whole = name in ("default", "*")
        origin = specifier if whole else f"{specifier}.{name}"
        return outside_value(origin, self.host) if value is UNDEFINED else value

    def default_export(self) -> Value:
        """Return `export default` or `module.exports`; `UNDEFINED` if nothing is exported."""
        for statement in reversed(operands(self.root)):
            if exported := default_exported(statement):
                return self.evaluate(exported)
            if assigned := assigned_to_exports(statement):
                others = [
                    Change(path[1:], node)
                    for path, node in self.changes("module")
                    if node.parent != assigned.parent
                ]
                return after_changes(self.evaluate(assigned), others)
        if b"export" in (self.root.text or b"") and (code := operands(self.root)):
            raise UnknownValueError("the file has no plain default export", code[-1])
        return UNDEFINED

    def to_data(
        self, value: Value, unknown: Callable[[UnknownValueError], Any] | None = None
    ) -> Any:
        """Return JSON-like data. With `unknown`, its result stands in for each unknowable part."""
        return self._to_data(lambda: value, unknown)

    def _to_data(self, value: Lazy, unknown: Callable[[UnknownValueError], Any] | None) -> Any:
        try:
            with self.step(self.root):
                found = value()
                if not isinstance(found, JsObject):
                    return None if found is UNDEFINED else found
                if isinstance(found, JsArray):
                    return [self._to_data(item, unknown) for item in found.items]
                parts = {key: partial(found.get, key) for key in found.names()}
                return {key: self._to_data(part, unknown) for key, part in parts.items()}
        except UnknownValueError as error:
            if unknown is None or self._steps > MAX_STEPS:
                raise
            return unknown(error)

    @contextmanager
    def step(self, node: Node, cost: int = 1) -> Iterator[None]:
        """Count work against the limits, and give the node's line to an error that lacks one."""
        self._steps += cost
        if self._depth >= MAX_DEPTH:
            raise UnknownValueError(f"it is circular, or nested deeper than {MAX_DEPTH}", node)
        if self._steps > MAX_STEPS:
            raise UnknownValueError(f"it takes more than {MAX_STEPS} steps to work out", node)
        self._depth += 1
        try:
            yield
        except UnknownValueError as error:
            error.line = error.line or line_of(node)
            raise
        finally:
            self._depth -= 1


class Scope:
    """The names of one block, and the evaluation of expressions in it."""

    def __init__(self, script: Script, block: Node | None, outer: "Scope | None") -> None:
        self.script, self._block, self._outer = script, block, outer
        self._values: dict[str, Value] = {}

    @cached_property
    def declared(self) -> dict[str, Lazy]:
        statements = operands(self._block)
        return dict(pair for statement in statements for pair in self._declarations(statement))

    def lazy(self, node: Node) -> Lazy:
        return partial(self.evaluate, node)

    def evaluate(self, node: Node) -> Value:
        node = unwrap(node)
        with self.script.step(node):
            value = self._evaluate(node)
        if isinstance(value, str) and len(value) > _CHARACTERS_PER_STEP:
            with self.script.step(node, len(value) // _CHARACTERS_PER_STEP):
                pass
        return value

    def key(self, node: Node) -> str:
        """Return the name that a property's key stands for."""
        if node.type == "computed_property_name":
            return to_text(self.evaluate(operands(node)[0]))
        return to_text(self.evaluate(node)) if node.type in ("string", "number") else text_of(node)

    def bind(self, pattern: Node, value: Lazy) -> Iterator[tuple[str, Lazy]]:
        """Yield the names that a declaration or a parameter gives to parts of a value."""
        pending = [(pattern, value)]
        while pending:
            pattern, value = pending.pop()
            field = pattern.child_by_field_name
            inner, fallback = field("left") or field("pattern"), field("right") or field("value")
            if inner:
                pending.append((inner, partial(self._or_default, value, fallback)))
            elif pattern.type == "object_pattern":
                for part in operands(pattern):
                    key = part.child_by_field_name("key") or part.child_by_field_name("left")
                    picked = partial(self._pick, value, key or part)
                    pending.append((part.child_by_field_name("value") or part, picked))
            elif parts := operands(pattern):
                pending += [(part, partial(_unsupported, pattern)) for part in parts]
            else:
                yield text_of(pattern), value

    def _evaluate(self, node: Node) -> Value:
        kind = node.type
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _FUNCTIONS:
            return Function(node, self)
        if kind in ("identifier", "shorthand_property_identifier"):
            return self.look_up(text_of(node))
        if kind == "object":
            return ObjectLiteral(node, self)
        evaluate: Callable[[Node], Value] = getattr(self, f"_on_{kind}", _unsupported)
        return evaluate(node)

    def look_up(self, name: str) -> Value:
        scope = self
        while name not in scope.declared and scope._outer:
            scope = scope._outer
        if name not in scope._values:
            declared = scope.declared.get(name)
            value = declared() if declared else outside_value(name, self.script.host)
            scope._values[name] = after_changes(value, self.script.changes(name))
        return scope._values[name]

    def _field(self, node: Node, name: str) -> Value:
        child = node.child_by_field_name(name)
        return self.evaluate(child) if child else _unsupported(node)

    def _on_string(self, node: Node) -> Value:
        return unescape(text_of(node)[1:-1])

    def _on_number(self, node: Node) -> Value:
        return to_number(text_of(node))

    def _on_meta_property(self, node: Node) -> Value:
        return outside_value(text_of(node), self.script.host)

    def _on_template_string(self, node: Node) -> Value:
        return "".join(
            to_text(self.evaluate(operands(part)[0]))
            if part.type == "template_substitution"
            else unescape(text_of(part))
            for part in operands(node)
        )

    def _on_array(self, node: Node) -> Value:
        return JsArray(self._items(node))

    def _on_member_expression(self, node: Node) -> Value:
        owner = self._field(node, "object")
        if node.type == "member_expression":
            key = text_of(node.child_by_field_name("property"))
        else:
            key = to_text(self._field(node, "index"))
        if isinstance(owner, str):
            return text_member(owner, key)
        if isinstance(owner, JsObject) or "?." in text_of(node):
            return member(owner, key)
        raise UnknownValueError(f"the property {key[:80]} is read from {to_text(owner)}")

    _on_subscript_expression = _on_member_expression

    def _on_call_expression(self, node: Node) -> Value:
        name = "function" if node.type == "call_expression" else "constructor"
        callee, arguments = self._field(node, name), node.child_by_field_name("arguments")
        if callee is UNDEFINED and "?." in text_of(node):
            return UNDEFINED
        if not isinstance(callee, JsObject) or not arguments or arguments.type != "arguments":
            return _unsupported(node)
        return callee.call(self._items(arguments))

    _on_new_expression = _on_call_expression

    def _on_unary_expression(self, node: Node) -> Value:
        symbol = text_of(node.child_by_field_name("operator"))
        return operators.unary(symbol, self._field(node, "argument"))

    def _on_binary_expression(self, node: Node) -> Value:
        symbol = text_of(node.child_by_field_name("operator"))
        return operators.binary(
            symbol, self._field(node, "left"), lambda: self._field(node, "right")
        )

    def _on_ternary_expression(self, node: Node) -> Value:
        chosen = "consequence" if is_truthy(self._field(node, "condition")) else "alternative"
        return self._field(node, chosen)

    def _items(self, node: Node) -> list[Lazy]:
        items: list[Lazy] = []
        for item in operands(node):
            if item.type != "spread_element":
                items.append(self.lazy(item))
            elif isinstance(spread := self.evaluate(operands(item)[0]), JsArray):
                with self.script.step(item, len(spread.items)):
                    items += spread.items
            else:
                _unsupported(item)
        return items

    def _or_default(self, value: Lazy, fallback: Node | None) -> Value:
        with self.script.step(fallback or self.script.root):
            found = value()
        return self.evaluate(fallback) if fallback and found is UNDEFINED else found

    def _pick(self, value: Lazy, key: Node) -> Value:
        with self.script.step(key):
            return member(value(), self.key(key))

    def _declarations(self, statement: Node) -> Iterator[tuple[str, Lazy]]:
        statement = statement.child_by_field_name("declaration") or statement
        name = text_of(statement.child_by_field_name("name"))
        if statement.type in _VARIABLES:
            for declarator in operands(statement):
                value = declarator.child_by_field_name("value")
                lazy = self.lazy(value) if value else lambda: UNDEFINED
                yield from self.bind(declarator.child_by_field_name("name") or declarator, lazy)
        elif statement.type == "function_declaration":
            yield name, self.lazy(statement)
        elif statement.type == "enum_declaration" and (
            body := statement.child_by_field_name("body")
        ):
            yield name, lambda: ObjectLiteral(body, self)
        elif statement.type == "import_statement":
            for local, specifier, exported in imported_names(statement):
                yield local, partial(self.script.imported, specifier, exported)


class ObjectLiteral(JsObject):
    """`{...}`, or the body of an enum. The last member that may set a key decides it."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self.node, self._scope = node, scope

    @cached_property
    def _members(self) -> list[tuple[str | None, Node]]:
        return [(self._plain_key(part), part) for part in operands(self.node)]

    def get(self, key: str) -> Value:
        value = self._find(key)
        return value() if value else UNDEFINED

    def has(self, key: str) -> bool:
        return self._find(key) is not None

    def names(self) -> list[str]:
        names: list[str] = []
        for plain, part in self._members:
            with self._scope.script.step(part):
                if part.type != "spread_element":
                    names.append(plain or self._scope.key(_key_of(part)))
                elif spread := self._spread(part):
                    names += spread.names()
        return list(dict.fromkeys(names))

    def _plain_key(self, part: Node) -> str | None:
        key = _key_of(part)
        return (
            None
            if key.type in ("spread_element", "computed_property_name")
            else self._scope.key(key)
        )

    def _find(self, key: str) -> Lazy | None:
        for plain, part in reversed(self._members):
            if plain == key:
                return partial(self._value, part)
            if plain is None:
                with self._scope.script.step(part):
                    if part.type != "spread_element":
                        if self._scope.key(_key_of(part)) == key:
                            return partial(self._value, part)
                    elif (spread := self._spread(part)) and spread.has(key):
                        return partial(spread.get, key)
        return None

    def _value(self, part: Node) -> Value:
        return self._scope.evaluate(part.child_by_field_name("value") or part)

    def _spread(self, part: Node) -> JsObject | None:
        value = self._scope.evaluate(operands(part)[0])
        return value if not is_nullish(value) and isinstance(value, JsObject) else None


class Function(JsObject):
    """A function of the file's own. Its body may declare constants, branch and return."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self._node, self._scope = node, scope

    def get(self, key: str) -> Value:
        raise UnknownValueError("a function's property is used", self._node)

    def names(self) -> list[str]:
        raise UnknownValueError("a function is used as data", self._node)

    def call(self, arguments: Sequence[Lazy]) -> Value:
        field = self._node.child_by_field_name
        scope = Scope(self._scope.script, None, self._scope)
        single = field("parameter")
        for place, parameter in enumerate([single] if single else operands(field("parameters"))):
            value = arguments[place] if place < len(arguments) else lambda: UNDEFINED
            scope.declared.update(scope.bind(parameter, value))
        body = field("body") or self._node
        if body.type != "statement_block":
            return scope.evaluate(body)
        result = _run(body, scope)
        return result() if result else UNDEFINED


def _run(statement: Node | None, scope: Scope) -> Lazy | None:
    """Return what the statement returns, or None if control goes on past it."""
    if statement is None or statement.type in (*_VARIABLES, *_FUNCTIONS, "expression_statement"):
        return None
    parts = operands(statement)
    with scope.script.step(statement):
        if statement.type == "return_statement":
            return scope.lazy(parts[0]) if parts else lambda: UNDEFINED
        if statement.type == "if_statement":
            branch = "consequence" if is_truthy(scope.evaluate(parts[0])) else "alternative"
            return _run(statement.child_by_field_name(branch), scope)
        if statement.type in ("statement_block", "else_clause", "empty_statement"):
            inner = Scope(scope.script, statement, scope)
            return next(filter(None, (_run(part, inner) for part in parts)), None)
        if statement.type == "throw_statement":
            raise UnknownValueError("the script throws an error here")
    raise UnknownValueError(f"a {statement.type.replace('_', ' ')} would have to be run", statement)


def _unsupported(node: Node) -> Value:
    raise UnknownValueError(f"this {node.type.replace('_', ' ')} would have to be run", node)


def _key_of(part: Node) -> Node:
    return part.child_by_field_name("key") or part.child_by_field_name("name") or part
