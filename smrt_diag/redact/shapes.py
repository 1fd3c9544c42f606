"""Credentials that are known by their own shape: keys, tokens, and logins in URLs."""

import re
from itertools import groupby

from smrt_diag.redact.rules import (
    BEFORE_SQL_NAME,
    MASK,
    Rule,
    compiled,
    mask_if,
    mask_value,
    text_before,
)

# Stands where a secret would: a parameter, a format field, or a mask.
PLACEHOLDER = r"(?:\$\d+|\$?\{[\w.{} ]*\}|\$[A-Z_]+|%[sLI]|%\(\w+\)s|<[\w -]+>|\?|\*+|…|\.{3})"

# The keys and tokens of well-known services, by their prefixes; then JWTs and password hashes.
_TOKENS = (
    r"[sr]k_(?:live|test)_(?=[a-z]{0,60}[A-Z\d]|[a-z]{16})[A-Za-z\d]{6,}+(?!_)",
    r"sk-(?:live|test|proj|ant|or|svcacct)-[\w-]{6,}|(?:re|sk)_(?:[A-Za-z\d]{8}_)?[A-Za-z\d]{24,}",
    r"sk-(?=[a-z-]{0,40}[A-Z\d])[\w-]{12,}|sk-[a-z]{20,}",
    r"(?:gh[pousr]|whsec|hf|npm|gsk|sbp|shp(?:at|ss|ca)|do[opr]_v1|lin_api|r8|npg)_"
    r"(?=[a-z]{0,60}[A-Z\d]|[a-z]{24})[A-Za-z\d]{12,}+(?!_[a-z]+\b)[\w+/=]*",
    r"(?:github_pat_|sb_secret_|pscale_pw_|AVNS_|glpat-|xox[a-z]-|xapp-|pypi-Ag|hvs\.)[\w-]{8,}",
    r"(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{20,}|GOCSPX-[\w-]{10,}|ya29\.[\w.-]{10,}",
    r"SG\.[\w-]{10,}\.[\w-]{10,}|(?:SK|key-|dapi)[a-f\d]{32}",
    r"nsec1[a-z\d]{20,}|AGE-SECRET-KEY-\w+|(?:bot)?\d{8,10}:AA[\w-]{30,}",
    r"eyJ[\w-]{8,}(?:\.[\w-]*){0,4}",
    r"\$(?:2[abxy]|argon2\w{1,2}|scrypt)\$[\w$./+=,]{20,}|SCRAM-SHA-256\$[\w$:/+=]{20,}",
)
_TOKEN_HINTS = ("_", "-", ".", "$", "akia", "asia", "aiza", "sk", "dapi", "nsec1", ":aa", "eyj")
_WEB_SCHEMES = ("http", "https", "ws", "wss")
_LONG_USER = 20
# What follows the colon if it leads to a port, and the @ belongs to the text after the host.
_WEB_PORT = r"\d{1,5}[/?#\"',]"
_OTHER_PORT = r"\d{1,5}(?:/[\w-]*)?[\"',]"
_RANDOM_SAMPLE = 200
_RANDOM_CHANGES = 0.45  # random base 62 changes between capitals, small letters and digits at 0.62


def looks_generated(text: str) -> bool:
    """Say whether a text is no word or name: it has digits among letters, or is one long run."""
    return bool(compiled(r"\d[-_]?[A-Za-z]|[A-Za-z][-_]?\d\d|[A-Za-z\d]{20}").search(text))


def is_placeholder(text: str) -> bool:
    """Say whether a text is empty or only stands for a value, like `$1`, `{name}` or `***`."""
    return not text or bool(compiled(PLACEHOLDER).fullmatch(text))


def _mask_login(found: re.Match[str]) -> str:
    """Mask the password in `://user:password@host`, and the user too if that is a token."""
    rest = found["rest"]
    at = _end_of_login(rest)
    if at is None:
        return found[0]
    user, colon, password = rest[:at].partition(":")
    is_web = text_before(found).lower().endswith(_WEB_SCHEMES)
    is_past_host = compiled(r"[/?\"\[]").search(user)
    is_port = compiled(_WEB_PORT if is_web else _OTHER_PORT).match(password)
    if is_past_host or is_port:
        return found[0]
    is_token = (is_web and not password) or (len(user) >= _LONG_USER and user.isalnum())
    if is_token and not is_placeholder(user):
        user = MASK
    if not is_placeholder(password):
        password = MASK
    return f"://{user}{colon}{password}{rest[at:]}"


def _end_of_login(rest: str) -> int | None:
    """Return the offset of the @ before the host, in what follows a URL's `://`.

    A password may hold @, so the last one counts, unless a quote has ended the URL by then.
    """
    first = rest.find("@")
    if first < 0:
        return None
    closing_quote = compiled(r"[\"'<>]").search(rest, first + 1)
    return rest.rfind("@", 0, closing_quote.start() if closing_quote else len(rest))


def _is_random(found: re.Match[str]) -> bool:
    """Say whether a long word keeps changing between capitals, small letters and digits."""
    if compiled(BEFORE_SQL_NAME).search(text_before(found)):
        return False
    sample = found[0][:_RANDOM_SAMPLE]
    kinds = [(char.isupper(), char.isdigit()) for char in sample if char.isalnum()]
    has_all_kinds = len(set(kinds)) == 3
    runs = len(list(groupby(kinds)))
    return has_all_kinds and runs > _RANDOM_CHANGES * len(sample)


PRIVATE_KEY_RULE = Rule(
    ("private key",),
    r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:.*?-----END [A-Z ]{0,50}-----|.*)",
    MASK,
)
URL_LOGIN_RULE = Rule(("@",), r"://(?P<rest>(?:(?!://)\S)*)", _mask_login)

SHAPE_RULES = (
    PRIVATE_KEY_RULE,
    URL_LOGIN_RULE,
    # A URL whose password has spaces
    Rule(
        ("@",),
        r"://[\w.%-]{0,64}:(?P<value>(?!\d{1,5}\b)[^\s@/'|]{1,64}(?: [^\s@/'|]{1,64}){1,4})@\w",
        mask_if(lambda found: not found["value"].startswith(MASK)),
    ),
    # A webhook, whose path is its secret
    Rule(
        ("hooks.", "/webhook"),
        r"(hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/"
        r"|hooks\.zapier\.com/hooks/|\.office\.com/webhook\w{0,2}/)[\w/@-]+",
        rf"\1{MASK}",
    ),
    # A token with a well-known prefix
    Rule(_TOKEN_HINTS, rf"(?<![A-Za-z\d_])(?:{'|'.join(_TOKENS)})", MASK),
)

# Too eager for SQL, where a long literal is as likely an id or an alphabet.
GUESSING_RULES = (
    # A URL that ends before its @
    Rule(
        ("://",),
        r"://[\w.%-]{1,64}:(?!port\b|\d{1,5}(?!\w))(?P<value>\w[^\s/@\"')]*+)(?!\S{0,512}@)",
        mask_value,
    ),
    # A percent-encoded URL
    Rule(("%40",), r"(?i)%3A%2F%2F[\w.-]{0,64}%3A(?P<value>[\w%.~!*-]{1,256})%40", mask_value),
    # user:VALUE@host, without a scheme
    Rule(
        ("@",),
        r"(?<![^\s\"'=(,])(?!(?:mailto|npm|jsr|workspace|git|sip|acct|to|from|e?mail):)[\w.-]{1,64}:"
        r"(?P<value>(?!//)[^\s\"']{1,128})@(?!sha\d|latest\b|next\b)(?:[A-Za-z]|\d+\.\d+\.\d+\.\d)",
        mask_if(lambda found: "://" not in found["value"]),
    ),
    # A long run of random characters
    Rule(
        tuple("0123456789"),
        r"(?<![\w+/-])(?P<value>[A-Za-z\d+/_-]{32,}={0,2})",
        mask_if(_is_random),
    ),
)
