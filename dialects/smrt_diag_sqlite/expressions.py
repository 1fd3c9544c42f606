"""Bringing expression trees into one spelling for each meaning."""

from collections.abc import Mapping

from smrt_diag.sql_tokens import fold_ascii, quote_string, unquote
from smrt_diag_sqlite.expression_tree import Node, is_number, parse

Branch = tuple[Node, ...]

_TRUTH = {"true": "1", "false": "0"}
_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FUNCTION_ALIASES = {
    "ifnull": "coalesce",
    "substring": "substr",
    "format": "printf",
    "power": "pow",
    "ceiling": "ceil",
}
_CLOCK = {"datetime": "current_timestamp", "date": "current_date", "time": "current_time"}
_ROWID_NAMES = ("rowid", "oid", "_rowid_")
_NUMERIC = ("INTEGER", "REAL", "NUMERIC")
_EXACT_FLOATS = 2**53


def meaning(sql: str, columns: Mapping[str, str] | None = None) -> Node:
    """Return a tree that is equal only for texts that mean the same.

    `columns` holds the affinity of each column of the one table in scope. A query has none.
    """
    return _value(_Simplifier(columns).simplify(parse(sql)))


def is_literal(node: Node) -> bool:
    return isinstance(node, str) and (is_number(node.removeprefix("-")) or node.endswith("'"))


def _value(node: Node) -> Node:
    return _TRUTH.get(node, node) if isinstance(node, str) else node


def _head(node: Node) -> Node:
    return node[0] if isinstance(node, tuple) else ""


class _Simplifier:
    def __init__(self, columns: Mapping[str, str] | None) -> None:
        self.columns = columns

    def simplify(self, node: Node) -> Node:
        if isinstance(node, str):
            return _number(node) if is_number(node) else node
        head = str(node[0])
        if head == "name":
            return self._name([str(part) for part in node[1:]])
        parts = [self.simplify(part) for part in node[1:]]
        if head == "is":  # IS TRUE holds for any true value, and IS 1 only for 1
            return (head, _value(parts[0]), parts[1])
        return self._branch(head, list(map(_value, parts)))

    def _name(self, parts: list[str]) -> Node:
        names = [fold_ascii(unquote(part)) for part in parts]
        if self.columns is None:
            return ("name", *names)
        if names[-1] in self.columns:
            return ("name", names[-1])
        if names[-1] in _ROWID_NAMES:
            return ("name", _ROWID_NAMES[0])
        return quote_string(unquote(parts[0])) if parts[0][0] == '"' else ("name", *names)

    def _branch(self, head: str, parts: list[Node]) -> Node:
        match head, parts:
            case "and" | "or", _:
                terms = (t for p in parts for t in (p[1:] if _head(p) == head else (p,)))
                return (head, *sorted(terms, key=repr))
            case "not", [operand]:
                return self._negation(operand)
            case "between", [subject, low, high] if _head(subject) == "name":
                bounds = self._comparison(">=", subject, low), self._comparison("<=", subject, high)
                return self._branch("and", list(bounds))
            case "in", [subject, ("list", *items)] if all(i == "," or is_literal(i) for i in items):
                values = sorted({self._beside(subject, i) for i in items if i != ","}, key=repr)
                return ("=", subject, *values) if len(values) == 1 else (head, subject, *values, "")
            case "+" | "-", [str(number)] if is_number(number):
                return number if head == "+" else f"-{number}"
            case _, [left, right] if head in _MIRRORED:
                return self._comparison(head, left, right)
            case "call", [str(function), *arguments]:
                return _call(function, arguments)
            case "list", _:
                return (head, *_without_optional_words(parts))
        return (head, *parts)

    def _negation(self, operand: Node) -> Node:
        match operand:
            case (str(operator), left, right) if operator in _OPPOSITE:
                return (_OPPOSITE[operator], left, right)
            case ("not", ("is", *_) as test):
                return test
        return ("not", operand)

    def _comparison(self, operator: str, left: Node, right: Node) -> Node:
        # Two columns cannot swap sides: the left one's collation decides.
        if is_literal(left) and not is_literal(right):
            operator, left, right = _MIRRORED[operator], right, left
        return (operator, left, self._beside(left, right))

    def _beside(self, subject: Node, value: Node) -> Node:
        """Beside a numeric column, 1.0 is 1."""
        is_column = self.columns and _head(subject) == "name"
        if is_column and (self.columns or {}).get(str(subject[1])) in _NUMERIC:
            text = value if isinstance(value, str) else ""
            if text.endswith(".0") and abs(float(text)) < _EXACT_FLOATS:
                return text.removesuffix(".0")
        return value


def _number(text: str) -> str:
    try:
        if text.startswith("0x"):
            return str(int(text, 16)) if int(text, 16) < 2**63 else text
        if text.isdigit():
            return text.lstrip("0") or "0"
        return repr(float(text)) if "_" not in text and float(text) < float("inf") else text
    except ValueError:
        return text


def _call(function: str, arguments: list[Node]) -> Node:
    if function in _CLOCK and [str(argument).lower() for argument in arguments] in ([], ["'now'"]):
        return _CLOCK[function]
    if function == "count" and not arguments:
        arguments = ["*"]
    return ("call", _FUNCTION_ALIASES.get(function, function), *_without_optional_words(arguments))


def _without_optional_words(items: list[Node]) -> list[Node]:
    kept: list[Node] = []
    for previous, item, following in zip(["", *items], items, [*items[1:], ""], strict=False):
        is_join_word = following == "join" and item in (("name", "inner"), ("name", "outer"))
        is_order = item == ("name", "asc") and "by" in kept and previous not in ("by", ",", "as")
        if not (item == "as" or is_join_word or is_order or (previous, item) == ("select", "all")):
            kept.append(item)
    return kept
