"""Evaluating an expression among the names that its block declares."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from tree_sitter import Node

from smrt_diag.smrt.javascript import operators
from smrt_diag.smrt.javascript.functions import FUNCTION_NODES, VARIABLE_NODES, Function
from smrt_diag.smrt.javascript.modules import imported_names
from smrt_diag.smrt.javascript.mutations import after_mutations
from smrt_diag.smrt.javascript.objects import ObjectLiteral
from smrt_diag.smrt.javascript.outside import outside_value, text_member
from smrt_diag.smrt.javascript.syntax import operands, text_of, unescape, unwrap
from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsArray,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
    is_truthy,
    lazy_undefined,
    member,
    to_number,
    to_text,
)

if TYPE_CHECKING:
    from smrt_diag.smrt.javascript.evaluator import Script

_CHARACTERS_PER_STEP = 64
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}


class LexicalScope:
    """The names of one block or one call, and the evaluation of expressions there."""

    def __init__(self, script: "Script", block: Node | None, outer: "LexicalScope | None") -> None:
        self.script = script
        self._block = block
        self._outer = outer
        self._values: dict[str, Value] = {}  # of the names that have been looked up

    def nested(self, block: Node | None) -> "LexicalScope":
        """Return the scope of a block inside this one. Without a block it starts empty."""
        return LexicalScope(self.script, block, outer=self)

    def evaluate(self, node: Node) -> Value:
        """Return an expression's value, or raise `UnknownValueError`."""
        node = unwrap(node)
        with self.script.step(node):
            value = self._evaluate(node)
        # A string that doubles at each step would fill the memory long before the steps run out.
        if isinstance(value, str) and len(value) > _CHARACTERS_PER_STEP:
            self.script.spend(node, len(value) // _CHARACTERS_PER_STEP)
        return value

    def lazy(self, node: Node | None) -> Lazy:
        """Return a function that evaluates an expression. An absent one is `undefined`."""
        return partial(self.evaluate, node) if node else lazy_undefined

    def key(self, node: Node) -> str:
        """Return the name that a property's key stands for: `a`, `'a'`, `1` or `[a]`."""
        if node.type == "computed_property_name":
            return to_text(self.evaluate(operands(node)[0]))
        if node.type in ("string", "number"):
            return to_text(self.evaluate(node))
        return text_of(node)

    def look_up(self, name: str) -> Value:
        """Return a name's value from the nearest scope that declares it, or else as a global."""
        scope = self
        while name not in scope._declared and scope._outer:
            scope = scope._outer
        if name not in scope._values:
            declared = scope._declared.get(name)
            value = declared() if declared else outside_value(name, self.script.host)
            scope._values[name] = after_mutations(value, self.script.mutations(name))
        return scope._values[name]

    def declare(self, parameter: Node, argument: Lazy) -> None:
        """Add the names of a function's parameter to this scope."""
        self._declared.update(self._destructure(parameter, argument))

    # Declarations

    @cached_property
    def _declared(self) -> dict[str, Lazy]:
        """Every name that the block declares, wherever in the block it does so."""
        declared: dict[str, Lazy] = {}
        for statement in operands(self._block):
            declared.update(self._declarations(statement))
        return declared

    def _declarations(self, statement: Node) -> Iterator[tuple[str, Lazy]]:
        """Yield the names that one statement declares, each with its value."""
        statement = statement.child_by_field_name("declaration") or statement  # behind `export`
        if statement.type in VARIABLE_NODES:
            for declarator in operands(statement):
                pattern = declarator.child_by_field_name("name") or declarator
                value = self.lazy(declarator.child_by_field_name("value"))
                yield from self._destructure(pattern, value)
        elif statement.type == "function_declaration":
            yield text_of(statement.child_by_field_name("name")), self.lazy(statement)
        elif statement.type == "enum_declaration":
            if body := statement.child_by_field_name("body"):
                name = text_of(statement.child_by_field_name("name"))
                yield name, partial(ObjectLiteral, body, self)
        elif statement.type == "import_statement":
            for local, specifier, exported in imported_names(statement):
                yield local, partial(self.script.imported, specifier, exported)

    def _destructure(self, pattern: Node, value: Lazy) -> Iterator[tuple[str, Lazy]]:
        """Yield the names in a pattern such as `a` or `{ a, b: c = 1 }`, each with its part."""
        pending = [(pattern, value)]  # not recursive, since a pattern may be of any depth
        while pending:
            pattern, value = pending.pop()
            child = pattern.child_by_field_name
            if inner := child("left") or child("pattern"):  # `a = 1`, or a parameter `a: T = 1`
                default = child("right") or child("value")
                pending.append((inner, partial(self._value_or_default, value, default)))
            elif pattern.type == "object_pattern":
                for part in operands(pattern):
                    key = part.child_by_field_name("key") or part.child_by_field_name("left")
                    target = part.child_by_field_name("value") or part
                    pending.append((target, partial(self._property, value, key or part)))
            elif parts := operands(pattern):  # `[a, b]` or `...rest`, whose values stay unknown
                pending += [(part, partial(_unknown_part, pattern)) for part in parts]
            else:
                yield text_of(pattern), value

    def _value_or_default(self, lazy: Lazy, default: Node | None) -> Value:
        with self.script.step(default or self.script.root):
            value = lazy()
        if default and value is UNDEFINED:  # null does not bring in the default
            return self.evaluate(default)
        return value

    def _property(self, owner: Lazy, key: Node) -> Value:
        with self.script.step(key):
            return member(owner(), self.key(key))

    # Expressions

    def _evaluate(self, node: Node) -> Value:
        if node.type in _CONSTANTS:
            return _CONSTANTS[node.type]
        if node.type in FUNCTION_NODES:
            return Function(node, self)
        match node.type:
            case "string":
                return unescape(text_of(node)[1:-1])
            case "number":
                return to_number(text_of(node))
            case "template_string":
                return "".join(self._template_part(part) for part in operands(node))
            case "object":
                return ObjectLiteral(node, self)
            case "array":
                return JsArray(self._items(node))
            case "identifier" | "shorthand_property_identifier":
                return self.look_up(text_of(node))
            case "meta_property":  # `import.meta`
                return outside_value(text_of(node), self.script.host)
            case "member_expression" | "subscript_expression":
                return self._member_access(node)
            case "call_expression" | "new_expression":
                return self._call(node)
            case "unary_expression" | "binary_expression" | "ternary_expression":
                return self._operation(node)
        raise _needs_running(node)

    def _child_value(self, node: Node, field_name: str) -> Value:
        """Evaluate the child that tree-sitter's grammar calls `field_name`."""
        child = node.child_by_field_name(field_name)
        if child is None:
            raise _needs_running(node)
        return self.evaluate(child)

    def _template_part(self, part: Node) -> str:
        if part.type == "template_substitution":
            return to_text(self.evaluate(operands(part)[0]))
        return unescape(text_of(part))

    def _member_access(self, node: Node) -> Value:
        """Evaluate `a.b` or `a[b]`."""
        owner = self._child_value(node, "object")
        if node.type == "member_expression":
            key = text_of(node.child_by_field_name("property"))
        else:
            key = to_text(self._child_value(node, "index"))
        if isinstance(owner, str):
            return text_member(owner, key)
        if isinstance(owner, JsObject) or _is_optional_chain(node):
            return member(owner, key)
        raise UnknownValueError(f"the property {key[:80]} is read from {to_text(owner)}")

    def _call(self, node: Node) -> Value:
        """Evaluate `f(x)` or `new F(x)`."""
        callee_field = "function" if node.type == "call_expression" else "constructor"
        callee = self._child_value(node, callee_field)
        if callee is UNDEFINED and _is_optional_chain(node):
            return UNDEFINED
        # A tagged template is a call too, with the template in place of the arguments.
        arguments = node.child_by_field_name("arguments")
        if not isinstance(callee, JsObject) or not arguments or arguments.type != "arguments":
            raise _needs_running(node)
        return callee.call(self._items(arguments))

    def _operation(self, node: Node) -> Value:
        """Evaluate an operator, and only those of its operands that JavaScript would."""
        if node.type == "ternary_expression":
            holds = is_truthy(self._child_value(node, "condition"))
            return self._child_value(node, "consequence" if holds else "alternative")
        symbol = text_of(node.child_by_field_name("operator"))
        if node.type == "unary_expression":
            return operators.unary(symbol, self._child_value(node, "argument"))
        left = self._child_value(node, "left")
        return operators.binary(symbol, left, partial(self._child_value, node, "right"))

    def _items(self, node: Node) -> list[Lazy]:
        """Return an array's items or a call's arguments, with each `...array` spread out."""
        items: list[Lazy] = []
        for item in operands(node):
            if item.type != "spread_element":
                items.append(self.lazy(item))
                continue
            spread = self.evaluate(operands(item)[0])
            if not isinstance(spread, JsArray):
                raise _needs_running(item)
            self.script.spend(item, len(spread.items))
            items += spread.items
        return items


def _is_optional_chain(node: Node) -> bool:
    """Say whether an access or a call has a `?.`, which JavaScript applies to all that follows."""
    return "?." in text_of(node)


def _needs_running(node: Node) -> UnknownValueError:
    return UnknownValueError(f"this {node.type.replace('_', ' ')} would have to be run", node)


def _unknown_part(pattern: Node) -> Value:
    """Stand for the value of a name in a pattern that is not followed."""
    raise _needs_running(pattern)
