"""Personal data in an error, wherever it stands: addresses, long numbers, and what URLs carry."""

import re

from smrt_diag.redact.rules import MASK, Rule, compiled, mask_if, mask_value

_DIGITS = tuple("0123456789")
_FEWEST_DIGITS = 9  # of a phone, card or account number
_BETWEEN_GROUPS = r"(?:%2[0D89]|&nbsp;|[ \t\xa0\u2009\u202f\u2010-\u2015.+/()-]){1,3}"
# Not inside a word, though the "%3D" of an encoded text ends in a letter.
_START = r"(?:(?<![\w.%])|(?<=%[\dA-Fa-f]{2})|(?<=\\[nt])|(?<=[a-z]\.))"

# Groups of digits that are nobody's number.
_DATE = r"(?:(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d)(?!\d)"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
_IP_ADDRESS = r"(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"
_UUID = r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
_MIGRATION_STAMP = r"20\d\d[01]\d[0-3]\d{3,7}\b"
_FRACTION = r"\d{1,8}\.\d++(?![. -]\d)"
_NO_NUMBER = f"{_DATE}|{_TIME}|{_IP_ADDRESS}|{_UUID}|{_MIGRATION_STAMP}"
_NUMBER = (
    rf"{_START}(?:{_NO_NUMBER}|{_FRACTION}|(?P<value>(?:\+|%2[Bb])?(?:\((?=\d{{1,5}}\))|%28)?"
    rf"\d{{1,34}}+(?:{_BETWEEN_GROUPS}(?!{_NO_NUMBER})\d{{1,19}}+){{0,18}}(?:x\d{{1,5}})?)"
    r"(?!\w|-[A-Za-z]))"
)
_IBAN = (
    rf"(?i){_START}(?P<value>[a-z]{{2}}\d\d(?:(?:[ +-]|%20)?[a-z\d]{{4}}){{1,3}}"
    r"(?:(?:[ +-]|%20)?(?=[a-z]{0,3}\d)[a-z\d]{1,4}){1,6})(?!\w)"
)

_AT = r"(?: ?(?:@|\uff20|%40|%2540|&#0?64;|&#x40;|&commat;|\\u0040|\\x40|[\[(]at[\])]) ?)"
_DOT = r"(?:\.|%2e|&#46;| ?[\[(]dot[\])] ?| dot )"
# What follows "://" is a login, and the host after it must stay.
_EMAIL_ADDRESS = (
    r"(?i)(?<![\w.+%-])(?<!://)[\w.+%-]{1,128}(?:'[\w.+-]{1,64})?"
    rf"(?:{_AT}|\ at\ (?=[\w-]{{1,63}} dot ))(?:[\w-]{{1,63}}{_DOT}){{1,8}}[^\W\d_]{{2,24}}\b"
)

# A web address, or the path of a request. The group `rest` is all that follows the host.
_URL = (
    r"(?:\b(?:https?|wss?):(?:\\?/){2}[^\s/?#\"'<>\\]*+"
    r"|\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|url:|URL:) [\"']?(?=/))"
    r"(?P<rest>(?:\\/|[^\s\"'<>\\])*+)"
)
_PLAIN_WORD = r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,3}\d?|[A-Z]{1,5}|v?\d{1,8})"
# Words, a version or a small id, perhaps with a line number; or too short for a token.
_PLAIN_SEGMENT = rf"[._@]?{_PLAIN_WORD}(?:[._-]{_PLAIN_WORD}){{0,4}}(?::\d{{1,6}}){{0,2}}|.{{0,4}}"
_BEFORE_TOKEN = r"(?i).*(?:token|key|secret|reset|verify|confirm|invite|magic|otp|hook|password)s?"
_ACTION = r"[a-z]{1,8}|v\d"
_PLAIN_PARAMETER = r"\d{0,3}|true|false|\*+"


def _mask_url(found: re.Match[str]) -> str:
    """Keep a URL's host, the plain parts of its path and the names of its parameters."""
    address = found["rest"].rstrip(".,;:)]}")
    path, *query = compiled("([?#])").split(address, maxsplit=1)
    shown = _shown_path(path) + compiled(r"[^?#&]+").sub(_shown_parameter, "".join(query))
    return found[0].removesuffix(found["rest"]) + shown + found["rest"].removeprefix(address)


def _shown_path(path: str) -> str:
    shown = []
    previous = ""
    for segment in path.split("/"):
        text = segment.removesuffix("\\")  # JSON may escape a slash
        plain = _ACTION if compiled(_BEFORE_TOKEN).fullmatch(previous) else _PLAIN_SEGMENT
        shown.append(segment if not text or compiled(plain).fullmatch(text) else MASK)
        previous = text
    return "/".join(shown)


def _shown_parameter(found: re.Match[str]) -> str:
    name, sign, value = found[0].partition("=")
    if not compiled(_PLAIN_SEGMENT).fullmatch(name):
        return MASK
    return found[0] if compiled(_PLAIN_PARAMETER).fullmatch(value) else f"{name}{sign}{MASK}"


def _count_digits(text: str) -> int:
    return sum(map(str.isdigit, compiled(r"%[\dA-Fa-f]{2}").sub("", text)))


def _is_personal_number(found: re.Match[str]) -> bool:
    number = found["value"] or ""
    is_local_phone = compiled(r"\d{3}-\d{4}|\+[\d ()-]{8,}").fullmatch(number)
    return bool(is_local_phone) or _count_digits(number) >= _FEWEST_DIGITS


def _is_iban(found: re.Match[str]) -> bool:
    """Tell an IBAN from a hash, whose country would be two of the letters a to f."""
    value = found["value"]
    is_hash = compiled(r"[a-f]{2}[\da-f-]*").fullmatch(value) and not value[2:].isdigit()
    return not is_hash and _count_digits(value) >= _FEWEST_DIGITS


PERSONAL_RULES = (
    Rule(("/",), _URL, _mask_url),
    Rule(("@", "\uff20", "40", "64;", "at", "dot"), _EMAIL_ADDRESS, MASK),
    Rule(_DIGITS, _IBAN, mask_if(_is_iban)),
    Rule(_DIGITS, _NUMBER, mask_if(_is_personal_number)),
    # A shorter number, or one that is joined to a word, after a word that says what it is
    Rule(
        ("acc", "card", "phone", "tel", "mobile", "fax", "sort", "routing", "ssn"),
        r"(?i)(?<![a-z])(?:account|acct|card|phone|tel|mobile|fax|sort.code|routing|ssn)"
        rf"(?:.?(?:number|no))?[ :#=._]{{0,3}}(?!{_NO_NUMBER})(?P<value>\d(?:[ -]?\d){{5,33}})\b",
        mask_value,
    ),
)
