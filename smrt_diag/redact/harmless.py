"""Values that are plainly harmless, and the places in which not even those are."""

from smrt_diag.redact.rules import compiled

_LONGEST_WORD = 12
_LONGEST_COMPOUND = 20

# Too little to be a secret anywhere: a few signs, one letter, a small number, or a nil UUID.
_TRIVIAL = r"[\W_]{0,3}|\w|-?\d{1,3}|[0-]+"
_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d(?::?\d\d)?)?"
_UNIT = r"(?:year|mon|month|week|day|hour|min|minute|sec|second)s?"
# A number with more digits could be a phone's, a card's or an account's.
_NUMBER_OR_TIME = (
    rf"[+-]?\d{{1,8}}(?:\.\d{{1,6}})?(?:[kMGT]B|ms|s|min|h|d)?"
    rf"|\d{{4}}-\d\d-\d\d(?:[ T]{_TIME})?|{_TIME}"
    rf"|(?:[+-]?\d{{1,4}} {_UNIT} ?){{1,4}}(?:{_TIME})?"
    r"|(?:%[A-Za-z]|YYYY|MM|DD|HH24|MI|SS|[-:./ TZ]){1,16}"  # a format for times
)

_WORD_BREAK = r"(?<=[a-z])(?=[A-Z])"
# These patterns see names in lower case, with "_" between their words.
_SECRET_ANYWHERE = r"pass_?(?:word|wd|phrase|code)|secret|credential|crypt|hmac|cipher|dblink"
_SECRET_AT_END = (
    r"(?:token|(?:api|access|private|auth|sign|master)key|(?<![a-z])"
    r"(?:(?<!primary[ _])(?<!foreign[ _])(?<!partition[ _])(?<!sort_)(?<!cache_)key"
    r"|pass|pwd?|pin|psk|otp|salt|pepper|dsn|cookie|bearer|authorization|signature|mnemonic"
    r"|(?<=_)(?:auth|jwt)))"
    r"s?(?:_?(?:value|hash|hex|text|base|prod|live|old|new|v?\d+))?(?![a-z\d_])"
)
# Such a name is of a fact about a secret, as in `password_changed_at`.
_ABOUT_SECRET = (
    r"(?<!\w)\w{1,63}_(?:at|type|status|state|policy|length|count|days|ttl|algorithm|method)\b"
)


def is_harmless(value: str, is_secret_place: bool) -> bool:
    """Say whether a string is plainly a number, a date or a short word, and no secret's value."""
    if compiled(_TRIVIAL).fullmatch(value):
        return True
    if is_secret_place:
        return False
    return bool(compiled(_NUMBER_OR_TIME).fullmatch(value)) or _is_plain_word(value)


def names_secret(text: str) -> bool:
    """Say whether a text has a name such as `smtp_password`, `apiKey` or `pgp_sym_encrypt`."""
    words = compiled(_WORD_BREAK).sub("_", text).lower()
    words = compiled(_ABOUT_SECRET).sub("", words)
    return bool(compiled(f"{_SECRET_ANYWHERE}|{_SECRET_AT_END}").search(words))


def _is_plain_word(value: str) -> bool:
    """Say whether a value is one short word, or two joined as in `in_progress` and `en-US`."""
    words = compiled("[_-]").split(value)
    if len(words) > 2 or len(value) > _LONGEST_COMPOUND:
        return False
    return all(
        word.isalpha()
        and len(word) <= _LONGEST_WORD
        and word in (word.lower(), word.upper(), word.capitalize())
        for word in words
    )
