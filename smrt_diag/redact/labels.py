"""Credentials that are known by the label in front of them, such as `password=`."""

import re
from binascii import a2b_base64
from contextlib import suppress

from smrt_diag.redact.rules import MASK, Rule, compiled, mask_if, mask_value, text_before
from smrt_diag.redact.shapes import is_placeholder, looks_generated

# What follows a sure label is a secret; what follows a vague one may be a name or a state.
_SURE = (
    r"pass(?:word|wd|phrase|code)|pwd|(?<![a-z])(?:pass|pw)|secret|connection[_-]?string"
    r"|(?:api|access|account|private|secret|signing|encryption|master|license|subscription|app"
    r"|service[_-]?role)[_ -]?key"
)
_VAGUE = r"token|(?<![a-z])(?:auth|sig|sid|jwt|otp)|credentials?|signature|sess(?:ion)?[_-]?id"
# Every label holds one of these.
LABEL_HINTS = (
    "pass",
    "pw",
    "secret",
    "connection",
    "key",
    "token",
    "auth",
    "sig",
    "sid",
    "jwt",
    "otp",
    "credential",
    "sess",
)

LABEL = rf"(?:(?P<sure>{_SURE})|{_VAGUE})"
# What may follow a label without changing its sense, as in `password_hash`.
_ENDING = r"(?P<ending>[_-]?(?:hash|digest|base|value|confirm\w{0,5}|prod\w{0,6}|\d{1,2}))?"
_QUOTED = r"(?P<quote>\\{0,3}[\"'`])(?P<value>(?:(?P=quote){2}(?=\w)|(?!(?P=quote))(?:\\.|.))*)"
# A bare value ends at a blank or at the next key, and leaves closing punctuation outside.
_BARE = (
    r"(?P<value>\{[^{}\n]{1,200}\}|(?![\"'`=>]|\\+[\"'])"
    r"(?:(?![&;,][\w ]{1,40}=|[\"'],|[,;.)\]}\"'`\\]{1,8}(?:\s|$))\S)+)"
)
# After these, a label is the name of a column or part of a message: `Invalid token: ...`.
_BEFORE_NAME = r"(?:\w\.|column |table )\w*$|\b(?:Invalid|Expired|Missing|Bad|No)$"
_VARIABLE_NAME = r"[A-Z]+(?:_[A-Z]+)*_(?:KEY|SECRET|TOKEN|PASSWORD|URL)"
_REFERENCE = r"(?i)(?:new|old|excluded|process\.env)\.\w+"  # to a value that is kept elsewhere
_CONSTANTS = ("null", "true", "false", "none", "undefined")
_PROSE = frozenset(
    """a an and are at bad be blank can cannot cant check column connection could declared default
    denied did does empty error expected expired extra failed false field for from give has if in
    incorrect input invalid is it its may mismatch missing must needs never no none not null of on
    only optional or pass please required revoked see set should string table text that the this
    timeout to too true type unable unauthorized undefined unknown unset use value was with wrong
    authentication authorization boolean changed number token tokens
    always hidden private public pending argon2 argon2id base64 md5 sha1 sha256 sha512""".split()  # noqa: SIM905
)


def is_prose(value: str) -> bool:
    """Say whether a value is a placeholder, a state, or a word with which a sentence goes on."""
    words = value.lower().rstrip(":").split("_")
    return is_placeholder(value) or _PROSE.issuperset(words) or not any(map(str.isalnum, value))


def _is_assigned_secret(found: re.Match[str]) -> bool:
    """Say whether the unquoted value in `label=value` or `label: value` is a secret."""
    value = found["value"]
    if is_placeholder(value) or value.lower() in _CONSTANTS:
        return False
    if found["sign"].strip() == ":":
        return _is_secret_after_colon(found)
    return not compiled(_REFERENCE).fullmatch(value)


def _is_secret_after_colon(found: re.Match[str]) -> bool:
    """Tell a secret from the other things that follow a colon: a sentence, a count or a name."""
    value = found["value"]
    is_count = len(value) < 4 and value.isdigit()
    if is_prose(value) or is_count or compiled(_VARIABLE_NAME).fullmatch(value):
        return False
    if looks_generated(value) or not compiled(r"[A-Za-z_.:-]+").fullmatch(value):
        return True
    before = text_before(found)
    if found["sign"] == ":":  # without blanks, `@shop/auth:Session` and `token:refresh` are names
        is_in_path = compiled(r"/[\w.-]*$").search(before)
        return bool(found["sure"]) and not is_in_path
    sentence_goes_on = compiled(r" [a-z]").match(found.string, found.end())
    return not (sentence_goes_on and compiled(_BEFORE_NAME).search(before))


def _is_quoted_secret(found: re.Match[str]) -> bool:
    """Say whether a quoted value is a secret. In `token "abc"` nothing says that it is."""
    value = found["value"]
    is_announced = found["sign"].strip() or found["sure"] or looks_generated(value)
    return bool(is_announced) and not is_placeholder(value)


def _mixes_letters_and_digits(found: re.Match[str]) -> bool:
    return bool(compiled(r"[A-Za-z][-_]?\d|\d[A-Za-z]{3}").search(found["value"]))


def _is_http_credential(found: re.Match[str]) -> bool:
    """Say whether what follows "Bearer" or "Basic" is a token or a login, and not a word."""
    value = found["value"]
    if found["scheme"].lower() == "bearer":
        is_plain_word = value.isalpha() and value.islower() and len(value) < 12
        return not is_prose(value) and not is_plain_word
    with suppress(ValueError):
        login = a2b_base64(f"{value}==")
        return b":" in login and login.decode().isprintable()
    return False


mask_unless_prose = mask_if(lambda found: not is_prose(found["value"]))

LABEL_RULES = (
    # Authorization: Token VALUE
    Rule(
        ("authorization",),
        r"(?i)authorization\\?[\"']?\s{0,3}[:=]>?\s{0,3}\\?[\"']?"
        r"(?:(?:bearer|basic|token|bot|api-?key|negotiate|ntlm|key) )?+"
        r"(?P<value>(?:digest|oauth|aws4)\b[^\n]*|[^\s\"'\\,]+)",
        mask_unless_prose,
    ),
    # Bearer VALUE
    Rule(
        ("bearer", "basic"),
        r"(?i)\b(?P<scheme>bearer|basic)(?:[ :]{1,3}|%20)(?P<value>[\w~+/-]+(?:\.[\w~+/-]+)*=*)",
        mask_if(_is_http_credential),
    ),
    # Cookie: VALUE
    Rule(
        ("cookie",),
        r"(?i)cookie\\?[\"']?\s{0,3}[:=]\s{0,3}\[?\\?[\"']?(?P<value>[\w.-]{1,80}=[^\n\"'\\]*)",
        mask_value,
    ),
    # password = "VALUE"
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}{_ENDING}"
        rf"(?P<sign>\\{{0,3}}[\"']?\]?\s{{0,8}}(?:=>|:=|[:=])\s{{0,8}}\[?| is | (?=[Eb]?'|\"\S))"
        rf"[Eb]?{_QUOTED}",
        mask_if(_is_quoted_secret),
    ),
    # ("password", "VALUE"), or a list or object of secrets
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}(?:s?[\"']?[:=] ?[\[({{](?=[\"'])"
        r"|(?<=password)[\"'], ?(?=[\"'][^\n,]{1,200}\))"
        r"|[\"'], ?[\"']value[\"']: ?)(?P<value>(?:\"[^\"]{0,999}\"|'[^']{0,999}'|[,: ])++)",
        mask_value,
    ),
    # IDENTIFIED BY 'VALUE'
    Rule(("identified by",), r"(?i)identified by '(?P<value>[^']*)", mask_value),
    # password=VALUE, password: VALUE
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL}{_ENDING}(?:\\?[\"'\]])?(?P<sign>[ \t]{{0,8}}(?:=>|:=|:(?!:)|%3D)[ \t]{{0,8}}"
        rf"|=|[ \t]{{1,8}}=[ \t]{{0,8}}){_BARE}",
        mask_if(_is_assigned_secret),
    ),
    # Environment variables: SECRET_FOR_MAIL=VALUE, STRIPE_KEY=VALUE
    Rule(
        LABEL_HINTS,
        rf"(?:(?:PASSWORD|SECRET|TOKEN)_[A-Z_\d]{{1,30}}|[A-Z]_KEY|passwords|secrets)={_BARE}",
        mask_value,
    ),
    # --password VALUE
    Rule(
        LABEL_HINTS,
        rf"(?i)(?<![\w-])--[a-z-]{{0,20}}(?:password|pass|secret|token|key)"
        rf"(?: |[\"'], ?[\"'])(?!-){_BARE}",
        mask_unless_prose,
    ),
    # the password is VALUE
    Rule(
        LABEL_HINTS,
        rf"(?i){LABEL} (?:(?:is|was|provided:|used:) )?"
        r"(?P<value>[\w!#$%&*+/=@^~-]{6,}+)(?![.:]\w)",
        mask_if(_mixes_letters_and_digits),
    ),
    # <password>VALUE</password>
    Rule(LABEL_HINTS, rf"(?i)<[\w:]{{0,20}}{LABEL}>(?P<value>[^<]{{1,4096}})</", mask_value),
    # key=VALUE, unless it is a name or a UUID
    Rule(
        ("key=", "session="),
        rf"(?i)(?<![a-z])(?:key|session)=(?![\da-f]{{8}}-){_BARE}",
        mask_if(lambda found: found["value"].isalnum() and _mixes_letters_and_digits(found)),
    ),
    # key: VALUE, in 32 or more hexadecimal digits
    Rule(
        ("key", "appid"), r"(?i)(?:key|appid)[\"']?[:=] ?[\"']?(?P<value>[\da-f]{32,})", mask_value
    ),
    # SMTP: AUTH PLAIN VALUE
    Rule(("auth ",), r"\bAUTH (?:PLAIN|LOGIN|XOAUTH2) (?P<value>[\w+/]{12,}=*)", mask_value),
    # In a URL: ?code=VALUE
    Rule(("key=", "code="), r"(?i)[?&](?:key|code)=(?P<value>[\w%.~+/-]{8,})", mask_value),
    # curl -u name:VALUE
    Rule(("-u ", "--user "), r"(?<!\S)(-u|--user) ([\"']?[^\s:]{1,64}:)[^\s\"']+", rf"\1 \2{MASK}"),
    # mysql -pVALUE, redis-cli -a VALUE
    Rule(
        ("mysql", "sshpass", "docker login", "redis-cli"),
        r"(?:(?:mysql|sshpass|docker login)\b[^\n]{0,120}? -p ?|redis-cli [^\n]{0,120}?-a )"
        r"(?P<value>[^\s-]\S*)",
        mask_value,
    ),
)
