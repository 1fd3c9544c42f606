"""Object literals, whose properties are evaluated only when they are asked for."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands
from smrt_diag.smrt.javascript.values import UNDEFINED, JsObject, Lazy, Value

if TYPE_CHECKING:
    from smrt_diag.smrt.javascript.expressions import LexicalScope


class ObjectLiteral(JsObject):
    """`{...}`, or the body of an enum.

    In JavaScript the last member that sets a key wins. So a key is sought from the end, and an
    unknowable member before the one that sets it does no harm.
    """

    def __init__(self, node: Node, scope: "LexicalScope") -> None:
        self._node = node
        self._scope = scope

    def get(self, key: str) -> Value:
        lazy = self._find(key)
        return lazy() if lazy else UNDEFINED

    def has(self, key: str) -> bool:
        return self._find(key) is not None

    def names(self) -> list[str]:
        names: list[str] = []
        for written_key, member in self._members:
            with self._scope.script.step(member):
                if member.type != "spread_element":
                    names.append(written_key or self._scope.key(_key_node(member)))
                elif spread := self._spread_object(member):
                    names += spread.names()
        return list(dict.fromkeys(names))

    @cached_property
    def _members(self) -> list[tuple[str | None, Node]]:
        """Each member after its key, which is None for `...a` and `[a]: b`."""
        return [(self._written_key(member), member) for member in operands(self._node)]

    def _written_key(self, member: Node) -> str | None:
        key = _key_node(member)
        if key.type in ("spread_element", "computed_property_name"):
            return None
        return self._scope.key(key)

    def _find(self, key: str) -> Lazy | None:
        """Return a property's value, not yet evaluated, or None if there is no such property."""
        for written_key, member in reversed(self._members):
            if written_key == key:
                return self._value_of(member)
            if written_key is None and (lazy := self._find_in_computed(member, key)):
                return lazy
        return None

    def _find_in_computed(self, member: Node, key: str) -> Lazy | None:
        """Return the value that `...a` or `[a]: b` gives to a key, if it sets that key."""
        with self._scope.script.step(member):
            if member.type == "spread_element":
                spread = self._spread_object(member)
                return partial(spread.get, key) if spread and spread.has(key) else None
            if self._scope.key(_key_node(member)) == key:
                return self._value_of(member)
        return None

    def _value_of(self, member: Node) -> Lazy:
        # The shorthand `{ a }` is its own value.
        return self._scope.lazy(member.child_by_field_name("value") or member)

    def _spread_object(self, member: Node) -> JsObject | None:
        """Return the `a` of `...a`, or None if it is no object, as in `...(false && a)`."""
        value = self._scope.evaluate(operands(member)[0])
        if not isinstance(value, JsObject):
            return None
        value.require_known()
        return value


def _key_node(member: Node) -> Node:
    """Return the key of a pair, the name of a method or an enum's member, or else the member."""
    return member.child_by_field_name("key") or member.child_by_field_name("name") or member
