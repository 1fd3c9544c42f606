"""Number fields whose inferred column type contradicts their name."""

from collections.abc import Iterator

from smrt_diag.smrt.manifests.fields import has_column
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.workspace import codes
from smrt_diag.smrt.workspace.loose_json import is_number
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Issue
from smrt_diag.smrt.workspace.words import words

_RATES = frozenset(words("confidence credibility probability rate ratio"))
_MONEY = frozenset(words("amount balance cost discount due fee paid price subtotal tax total"))
# Words that may follow the noun that says what a number is, as in `amountRefunded`.
_QUALIFIERS = frozenset(
    words("applied billed charged collected earned gross net outstanding owed refunded remaining")
)


def precision_issues(package: Package) -> Iterator[Issue]:
    """Yield the rates that would get an integer column, and money that would get a float one.

    s-m-r-t infers the type from the initializer's text: `0` is an integer, and `0.0` a decimal.
    """
    for entry in package.scan.entries.values():
        for name, declaration in entry["source"]["fields"].items():
            field = entry["fields"].get(name)
            if not field or not _has_inferred_number_type(field, declaration):
                continue
            subject = f"{entry['className']}.{name}"
            if field["type"] == "integer" and _is_rate(name):
                code = codes.INTEGER_RATE
                message = f"{subject} is named like a rate, but gets an integer column"
            elif field["type"] == "decimal" and _is_money(name):
                code = codes.DECIMAL_MONEY
                message = f"{subject} is named like money, but gets a floating-point column"
            else:
                continue
            yield package.issue(code, message, entry["filePath"], declaration["line"])


def _has_inferred_number_type(field: Json, declaration: Json) -> bool:
    return not declaration["explicitType"] and has_column(field) and is_number(field.get("default"))


def _is_rate(name: str) -> bool:
    return any(word in _RATES for word in words(name))


def _is_money(name: str) -> bool:
    """Judge a name by its last noun: `taxAmount` is money, and `totalWeight` is not."""
    nouns = [word for word in words(name) if word not in _QUALIFIERS]
    if not nouns or _is_rate(name):
        return False
    return nouns[-1] in _MONEY
