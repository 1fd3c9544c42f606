"""Number fields whose inferred column type contradicts their name."""

from collections.abc import Iterator

from smrt_diag.codes import project as codes
from smrt_diag.smrt.manifests.fields import has_column
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Issue
from smrt_diag.smrt.workspace.words import words

_RATES = frozenset(words("confidence credibility probability rate ratio"))
_MONEY = frozenset(words("amount balance cost discount due fee paid price subtotal tax total"))
_QUALIFIERS = frozenset(
    words("applied billed charged collected earned gross net outstanding owed refunded remaining")
)


def precision_issues(package: Package) -> Iterator[Issue]:
    for entry in package.scan.entries.values():
        for name, written in entry["source"]["fields"].items():
            field = entry["fields"].get(name)
            if not field or written["explicitType"] or not has_column(field):
                continue
            if type(field.get("default")) not in (int, float):
                continue
            if field["type"] == "integer" and _is_rate(name):
                code, problem = codes.INTEGER_RATE, "a rate, but gets an integer"
            elif field["type"] == "decimal" and _is_money(name):
                code, problem = codes.DECIMAL_MONEY, "money, but gets a floating-point"
            else:
                continue
            message = f"{entry['className']}.{name} is named like {problem} column"
            yield package.issue(code, message, entry["filePath"], written["line"])


def _is_rate(name: str) -> bool:
    return not _RATES.isdisjoint(words(name))


def _is_money(name: str) -> bool:
    nouns = [word for word in words(name) if word not in _QUALIFIERS]
    return not _is_rate(name) and not _MONEY.isdisjoint(nouns[-1:])
