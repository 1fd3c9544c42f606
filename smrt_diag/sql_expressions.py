"""Reducing SQL to a tree in which quoting, case, spacing and needless parentheses are gone.

Only expressions are parsed. A query or a trigger becomes a flat run of clause words and
expressions, which is enough to tell whether two texts say the same.
"""

from collections.abc import Mapping
from typing import TypeAlias

from smrt_diag.sql_tokens import Lexer, fold_ascii, unquote

# A leaf is a literal, a lower-case keyword or a mark. A branch starts with its operator, or with:
#   ("name", *folded parts)   ("call", name, *items)   ("list", *items)   ("case", *items)
Node: TypeAlias = "str | tuple[Node, ...]"

_SYNONYMS = {"==": "=", "!=": "<>"}
_NEGATABLE = frozenset({"in", "between", "like", "ilike", "glob", "regexp", "match"})
_ASSOCIATIVE = frozenset({"and", "or"})
_CONSTANTS = frozenset(
    {"null", "true", "false", "current_date", "current_time", "current_timestamp"}
)
_CLAUSE_WORDS = """
    all as asc begin by cross delete desc distinct else end except exists from full group having
    inner insert intersect into join left limit natural offset on order outer returning right
    select set then union update using values when where window with
"""


class Normaliser:
    """Equal trees mean the same. A dialect supplies its precedence and overrides the hooks."""

    clause_words = frozenset(_CLAUSE_WORDS.split())

    def __init__(self, lexer: Lexer, precedence: Mapping[str, int]) -> None:
        """`precedence` ranks each infix operator from 1, and "not" and "sign" as prefixes."""
        self.lexer = lexer
        self.precedence = precedence
        self._tokens: list[str] = []

    def tree(self, sql: str) -> Node:
        """Never fails on bad syntax, but raises `RecursionError` on very deep nesting."""
        self._tokens = self.lexer.tokens(sql)[::-1]
        items = self._items_until("")
        return items[0] if len(items) == 1 else ("list", *items)

    def name(self, tokens: list[str]) -> Node:
        """Hook: the node for a name, from its dot-separated parts as written."""
        return ("name", *(fold_ascii(unquote(token)) for token in tokens))

    def rewrite(self, node: Node) -> Node:
        """Hook: the preferred spelling of a literal or branch whose parts are already done."""
        return node

    def rewrite_run(self, items: list[Node]) -> list[Node]:
        """Hook: the preferred spelling of a run of clause words, commas and expressions."""
        return items

    def _peek(self, ahead: int = 0) -> str:
        return fold_ascii(self._tokens[-1 - ahead]) if len(self._tokens) > ahead else ""

    def _take(self, *words: str) -> bool:
        if any(self._peek(ahead) != word for ahead, word in enumerate(words)):
            return False
        del self._tokens[-len(words) :]
        return True

    def _items_until(self, closing: str) -> list[Node]:
        items: list[Node] = []
        while self._tokens and not self._take(closing):
            word = self._peek()
            starts_operand = word == "exists" or _is_name(word) or word[0] in "'(+-~"
            if word != "exists" and self._is_clause_word(word):
                items.append(fold_ascii(self._tokens.pop()))
            elif starts_operand or _is_number(word):
                items.append(self._expression(0))
            else:
                items.append(self._tokens.pop())
        return self.rewrite_run(items)

    def _is_clause_word(self, word: str) -> bool:
        return word in self.clause_words and self._peek(1) != "."

    def _expression(self, floor: int) -> Node:
        left = self._operand()
        while True:
            negated = self._peek() == "not" and self._peek(1) in (*_NEGATABLE, "null")
            word = self._peek(negated)
            operator = "isnull" if negated and word == "null" else _SYNONYMS.get(word, word)
            rank = 0 if operator in ("not", "sign") else self.precedence.get(operator, 0)
            if rank <= floor:
                return left
            del self._tokens[-1 - negated :]
            left = self._infix(operator, left, rank)
            if negated:
                left = self._branch("not", left)

    def _infix(self, operator: str, left: Node, rank: int) -> Node:
        if operator in ("isnull", "notnull", "is"):
            negated, right = operator == "notnull", None
            if operator == "is":
                negated = self._take("not") != self._take("distinct", "from")
                right = self._expression(rank)
            test = self._branch("is", left, right or "null")
            return self._branch("not", test) if negated else test
        if operator == "in" and self._take("("):
            return self._branch("in", left, ("list", *self._items_until(")")))
        if operator == "between":
            low = self._expression(self.precedence["and"])
            self._take("and")
            return self._branch(operator, left, low, self._expression(rank))
        operands = [left, self._expression(rank)]
        if operator in _NEGATABLE and self._take("escape"):
            operands.append(self._expression(rank))
        if operator in _ASSOCIATIVE:
            operands = [part for operand in operands for part in _terms(operator, operand)]
        return self._branch(operator, *operands)

    def _operand(self) -> Node:
        word = self._peek()
        if word in ("", ")", ","):
            return ""
        token = self._tokens.pop()
        if word == "(":
            items = self._items_until(")")
            return items[0] if len(items) == 1 and items != ["*"] else ("list", *items)
        if word == "not":
            return self._branch(word, self._expression(self.precedence["not"]))
        if word in ("+", "-", "~"):
            return self._branch(word, self._expression(self.precedence["sign"]))
        if word == "case":
            return self._branch(word, *self._items_until("end"))
        if word in _CONSTANTS or word.startswith("x'") or _is_number(word):
            return self.rewrite(word)
        if not _is_name(word):
            return self.rewrite(token)
        if self._take("("):
            return self._branch("call", fold_ascii(unquote(token)), *self._items_until(")"))
        parts = [token]
        while self._peek(1) and self._take("."):
            parts.append(self._tokens.pop())
        return self.name(parts)

    def _branch(self, *parts: Node) -> Node:
        return self.rewrite(parts)


def is_branch(node: Node, head: str) -> bool:
    return isinstance(node, tuple) and node[0] == head


def _terms(operator: str, node: Node) -> tuple[Node, ...]:
    return node[1:] if isinstance(node, tuple) and node[0] == operator else (node,)


def _is_number(word: str) -> bool:
    return "0" <= word.removeprefix(".")[:1] <= "9"


def _is_name(word: str) -> bool:
    first = word[0]
    return first.isalpha() or first > "\x7f" or first == "_" or (first in '"`[' and len(word) > 1)
