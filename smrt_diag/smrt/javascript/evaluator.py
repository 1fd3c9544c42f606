"""One script, and the values that its text alone determines.

Nothing is evaluated until it is asked for, so an unknowable sibling does no harm.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tree_sitter import Node

from smrt_diag.smrt.javascript.expressions import LexicalScope
from smrt_diag.smrt.javascript.modules import assigned_to_exports, default_exported
from smrt_diag.smrt.javascript.mutations import Mutation, after_mutations, find_mutations
from smrt_diag.smrt.javascript.outside import Host, outside_value
from smrt_diag.smrt.javascript.syntax import line_of, operands
from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsArray,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
)

MAX_DEPTH = 64
MAX_STEPS = 200_000

# Takes a module's specifier and an exported name, and returns the value or else `UNDEFINED`.
ImportResolver = Callable[[str, str], Value]
# Takes the reason why a part of a value is unknown, and returns the data to put in its place.
StandIn = Callable[[UnknownValueError], Any]


class Script:
    """One parsed file. Every method raises `UnknownValueError` for what the text does not say.

    Without a `host`, environment variables and paths are unknown. Without `imports`, so is all
    that comes from other files.
    """

    def __init__(
        self, root: Node, host: Host | None = None, imports: ImportResolver | None = None
    ) -> None:
        self.root = root
        self.host = host
        self._imports = imports
        self._top_level = LexicalScope(self, root, outer=None)
        self._mutations: dict[str, list[Mutation]] = {}
        self._depth = 0
        self._steps = 0

    def evaluate(self, node: Node) -> Value:
        """Evaluate an expression that stands at the file's top level, or in a class there."""
        return self._top_level.evaluate(node)

    def variable(self, name: str) -> Value:
        """Return the value of a top-level name."""
        return self._top_level.look_up(name)

    def imported(self, specifier: str, name: str) -> Value:
        """Return what the file imports as `name` from a module, or a stand-in for it."""
        value = self._imports(specifier, name) if self._imports else UNDEFINED
        if value is not UNDEFINED:
            return value
        is_whole_module = name in ("default", "*")
        return outside_value(specifier if is_whole_module else f"{specifier}.{name}", self.host)

    def mutations(self, name: str) -> list[Mutation]:
        """Return the places in the file that may change a variable after it is declared."""
        if name not in self._mutations:
            self._mutations[name] = find_mutations(name, self.root)
        return self._mutations[name]

    def default_export(self) -> Value:
        """Return `export default` or `module.exports`; `UNDEFINED` if nothing is exported."""
        statements = operands(self.root)
        for statement in reversed(statements):
            if exported := default_exported(statement):
                return self.evaluate(exported)
            if assigned := assigned_to_exports(statement):
                return self._module_exports(assigned)
        if statements and b"export" in (self.root.text or b""):
            raise UnknownValueError("the file has no plain default export", statements[-1])
        return UNDEFINED

    def to_data(self, value: Value, stand_in: StandIn | None = None) -> Any:
        """Return a value as lists, dicts and scalars. `stand_in` replaces each unknowable part."""
        return self._to_data(lambda: value, stand_in)

    @contextmanager
    def step(self, node: Node, cost: int = 1) -> Iterator[None]:
        """Count work against the limits, and give the node's line to an error that lacks one."""
        self.spend(node, cost)
        self._depth += 1
        try:
            yield
        except UnknownValueError as error:
            error.line = error.line or line_of(node)
            raise
        finally:
            self._depth -= 1

    def spend(self, node: Node, cost: int) -> None:
        """Count work that is done at `node`, and raise if it takes the script past a limit."""
        self._steps += cost
        if self._depth >= MAX_DEPTH:
            raise UnknownValueError(f"it is circular, or nested deeper than {MAX_DEPTH}", node)
        if self._steps > MAX_STEPS:
            raise UnknownValueError(f"it takes more than {MAX_STEPS} steps to work out", node)

    def _module_exports(self, assigned: Node) -> Value:
        """Return the `x` of `module.exports = x`, without what other statements change in it."""
        other_mutations = [
            Mutation(mutation.path[1:], mutation.node)  # from `exports` on
            for mutation in self.mutations("module")
            if mutation.node.parent != assigned.parent
        ]
        return after_mutations(self.evaluate(assigned), other_mutations)

    def _to_data(self, lazy: Lazy, stand_in: StandIn | None) -> Any:
        try:
            with self.step(self.root):
                value = lazy()
                if isinstance(value, JsArray):
                    return [self._to_data(item, stand_in) for item in value.items]
                if isinstance(value, JsObject):
                    return {
                        key: self._to_data(partial(value.get, key), stand_in)
                        for key in value.names()
                    }
                return None if value is UNDEFINED else value
        except UnknownValueError as error:
            if stand_in is None or self._steps > MAX_STEPS:
                raise
            return stand_in(error)
