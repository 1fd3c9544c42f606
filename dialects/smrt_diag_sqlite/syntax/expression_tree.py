"""Parsing SQL into a tree that keeps no spacing, keyword case or needless parentheses.

Only expressions are parsed. A query or a trigger becomes a flat run of clause words and
expressions, which is enough to tell whether two texts say the same.
"""

from typing import TypeAlias

from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_sqlite.syntax.clauses import CLOCK_WORDS
from smrt_diag_sqlite.syntax.lexer import Cursor, is_name

# A leaf is a literal, a lower-case word or a mark. A branch starts with its operator, or is
# ("name", *parts as written), ("call", function, *items), ("list", *items) or ("case", *items).
Node: TypeAlias = "str | tuple[Node, ...]"

_NEGATABLE = ("in", "between", "like", "glob", "regexp", "match")
# The operators, from those that bind most loosely to those that bind most tightly.
_LEVELS = (
    ("or",),
    ("and",),
    (),  # NOT
    ("=", "<>", "is", "isnull", "notnull", *_NEGATABLE),
    ("<", "<=", ">", ">="),
    ("&", "|", "<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
    ("||", "->", "->>"),
    ("collate",),
)
_RANKS = {word: rank for rank, words in enumerate(_LEVELS, 1) for word in words}
_NOT_RANK = _RANKS["and"] + 1
_SIGN_RANK = len(_LEVELS)
_SYNONYMS = {"==": "=", "!=": "<>"}
_CONSTANTS = ("null", "true", "false", *CLOCK_WORDS)
# Only reserved words: the others can be columns, and do no harm when taken for one.
_CLAUSE_WORDS = frozenset({
    "all", "as", "delete", "distinct", "else", "except", "from", "group", "having", "insert",
    "intersect", "into", "join", "limit", "on", "order", "returning", "select", "set", "then",
    "union", "update", "using", "values", "when", "where",
})  # fmt: skip


def parse(sql: str) -> Node:
    """Return a text's tree. Bad syntax is no error, but very deep nesting is `RecursionError`."""
    return _single(_Parser(sql).items_until(""))


def is_number(word: str) -> bool:
    return "0" <= word.removeprefix(".")[:1] <= "9"


def _single(items: list[Node]) -> Node:
    return items[0] if len(items) == 1 else ("list", *items)


class _Parser(Cursor):
    def items_until(self, closing: str) -> list[Node]:
        """Read expressions, clause words and marks, up to and including `closing`."""
        items: list[Node] = []
        while word := self.peek():
            is_operand_due = not items or items[-1] in _CLAUSE_WORDS
            is_column_named_end = word == "end" and is_operand_due  # END is not reserved
            if not is_column_named_end and self.take(closing):
                break
            is_by = word == "by" and self.peek(-1) in ("order", "group", "partition")
            if is_by or word in _CLAUSE_WORDS or word in (",", ";", "*", ")"):
                items.append(self.word())
            else:
                items.append(self._expression(0))
        return items

    def _expression(self, floor: int) -> Node:
        """Read an expression, as far as its operators have a rank above `floor`."""
        left = self._operand()
        while True:
            negated = self.peek() == "not" and self.peek(1) in (*_NEGATABLE, "null")
            word = self.peek(1) if negated else self.peek()
            operator = "isnull" if negated and word == "null" else _SYNONYMS.get(word, word)
            rank = _RANKS.get(operator, 0)
            if rank <= floor:
                return left
            self.at += 2 if negated else 1
            left = self._infix(operator, left, rank)
            if negated:
                left = ("not", left)

    def _infix(self, operator: str, left: Node, rank: int) -> Node:
        """Read what follows an operator, and return the whole operation."""
        if operator == "is":
            negated = self.take("not")
            if self.take("distinct", "from"):  # IS DISTINCT FROM is IS NOT
                negated = not negated
            test = ("is", left, self._expression(rank))
            return ("not", test) if negated else test
        if operator in ("isnull", "notnull"):
            return ("is", left, "null") if operator == "isnull" else ("not", ("is", left, "null"))
        if operator == "collate":
            return (operator, left, fold_ascii(self.name()))
        if operator == "in" and self.take("("):
            return (operator, left, ("list", *self.items_until(")")))
        if operator == "between":
            low = self._expression(_RANKS["and"])
            self.take("and")
            return (operator, left, low, self._expression(rank))
        right = self._expression(rank)
        if operator in _NEGATABLE and self.take("escape"):
            return (operator, left, right, self._expression(rank))
        return (operator, left, right)

    def _operand(self) -> Node:
        word, token = self.peek(), self.token()
        if word == "(":
            return _single(self.items_until(")"))
        if word == "not":
            return (word, self._expression(_NOT_RANK))
        if word in ("+", "-", "~"):
            return (word, self._expression(_SIGN_RANK))
        if word == "case":
            return (word, *self.items_until("end"))
        if word in _CONSTANTS or word.startswith("x'") or is_number(word):
            return word
        if word.startswith("'") or not is_name(word):
            return token
        if self.take("("):
            return ("call", fold_ascii(unquote(token)), *self.items_until(")"))
        parts = [token]
        while self.take("."):
            parts.append(self.token())
        return ("name", *parts)
