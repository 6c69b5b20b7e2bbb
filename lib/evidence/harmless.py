"""Tell a harmless password, token or private key from a real one, by what it holds.

The shapes also match examples, templates and the values in tests. In any doubt, a match is real.
"""

import base64
import hmac
import re
from urllib.parse import unquote

from lib.base.secrets import secret_span

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = r"pass(?:w(?:or)?d|phrase)?|pwd?|secret|token|key|credentials?|jwt"
_FILLER_WORD = (
    r"an?|my|the|some|your|here|goes|super|top|not|real|user|name|db|api|app|access|auth|personal"
    r"|test(?:ing)?|sample|value|string|strong|foo|bar|baz"
)
# Such as `mysecretpassword`: it says what belongs here, and holds nothing else.
_PLACEHOLDER = re.compile(
    rf"(?i)(?:(?:{_SECRET_WORD}|{_FILLER_WORD})(?:[-_.]|%20)?){{1,6}}|[x*.…•_#-]+"
)
_NAMES_A_SECRET = re.compile(rf"(?i){_SECRET_WORD}")
_VARIABLE = re.compile(
    r"[$#]\{[A-Za-z_@][\w.:?\[\]()-]*\}|\{\{.*\}\}|\{[a-z_]{4,}\}|%\(\w+\)s|\$\(\w+\)"
    r"|\$[A-Z]+(?:_[A-Z]+)+|^\\+[$({]|^\(\(?[a-zA-Z_.-]+\)?\)$|^`\+|^&lt;|^![A-Z_]+!$|^__\w+__$"
)
_REGULAR_EXPRESSION = re.compile(r"^://\(\?|\[\^|\[a-z|\[A-Z|:\(?(?:\.|\\+[Sw])[*+]\??\)?@$")
_HOST = re.compile(r"\[[0-9a-f:]{2,40}\]|[\w.${}<>%-]{0,253}")
_DIGEST = re.compile(r"sha(?:256|384|512)(?::|%3A)")
_THIS_MACHINE = re.compile(
    r"(.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\]|host\.(docker|containers)\.internal"
)
# A name with no dot, such as a service of Docker Compose, or one that is reserved for examples.
_NO_PUBLIC_HOST = re.compile(r"[\w-]*|(.*\.)?(example(\.com|\.org|\.net)?|test|invalid)")
_DOCUMENTED_LOGINS = {("scott", "tiger"), ("guest", "guest"), ("Aladdin", "open sesame")}
# What the examples of jwt.io and of the libraries are signed with.
_DOCUMENTED_JWT_KEYS = (
    b"secret",
    b"your-256-bit-secret",
    b"a-string-secret-at-least-256-bits-long",
)
# A run of keys that someone typed, which a random token almost never holds.
_TYPED = re.compile(r"(?i)123456789|abcdefghi|abcdef1234|([a-z])\1{11}")
_VENDOR_PREFIX = re.compile(r"xox.-|sk-(?:ant-(?:[a-z]+\d\d-)?|proj-|or-(?:v1-)?)|glpat-|tskey-")
_DIGITS_FOR_LETTERS = str.maketrans("@03$", "aoes")
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]{40,}")


def is_harmless(match: re.Match[str]) -> bool:
    """Judge a match of one of the shapes in credentials.txt."""
    start, end = secret_span(match)
    before, secret = match.string[match.start() : start], match.string[start:end]
    if secret.startswith("eyJ") and secret.count(".") == 2:
        return _is_sample_jwt(secret)
    if before.startswith("://"):
        return _is_harmless_address(match, before[3:-1], secret)
    if before.lower().startswith("uthorization"):
        return _is_harmless_header(before.lower().endswith("basic "), secret)
    if before.startswith("-----BEGIN"):
        return not _holds_a_key(secret)
    return _is_made_up(secret)


def telling_parts(match: re.Match[str]) -> list[tuple[int, int]]:
    """The spans that show what a credential is. A private key's comments are not among them."""
    span = secret_span(match)
    runs = _BASE64_RUN.finditer(match.string, *span) if match[0].startswith("-----BEGIN") else ()
    return [run.span() for run in runs] or [span]


def _is_made_up(token: str) -> bool:
    """Whether a token is typed by hand, or is words after its vendor's prefix."""
    prefix = _VENDOR_PREFIX.match(token)
    words = token[prefix.end() :] if prefix else ""
    is_phrase = words.islower() and bool(re.search("[-_]", words)) and _is_words(words, 3)
    return is_phrase or bool(_TYPED.search(token))


def _is_harmless_address(match: re.Match[str], user: str, password: str) -> bool:
    if (
        _is_placeholder(user, password)
        or user == "anonymous"
        or _VARIABLE.search(password)
        or _REGULAR_EXPRESSION.search(match[0])
        or _DIGEST.match(match.string, match.end())  # docker://alpine:3.20@sha256:...
        or re.match(r"\d{2,5}(\?\w+=|,[\w.-]+:)", password)  # a port, and an @ further on
    ):
        return True
    found = _HOST.match(match.string, match.end())
    host = found[0].lower().rstrip(".") if found else ""
    # A password that was made with care is real on any host: a server reaches its own database as
    # localhost.
    is_default = password == user or _is_dressed_up_placeholder(password)
    if _THIS_MACHINE.fullmatch(host):
        return is_default or len(password) < 10 or _is_words(password, most_digits=6)
    return bool(_NO_PUBLIC_HOST.fullmatch(host)) and (is_default or _is_simple(password))


def _is_dressed_up_placeholder(password: str) -> bool:
    """Such as `P%40ssw0rd1!`, made to pass a server's rules for passwords."""
    letters = unquote(password).replace("!", "").rstrip("0123456789")
    return bool(_PLACEHOLDER.fullmatch(letters.translate(_DIGITS_FOR_LETTERS)))


def _is_placeholder(user: str, password: str) -> bool:
    is_name = re.fullmatch(r"[A-Z]+(?:[_-][A-Z]+)+", password) and _NAMES_A_SECRET.search(password)
    return (
        bool(is_name or _PLACEHOLDER.fullmatch(password)) or (user, password) in _DOCUMENTED_LOGINS
    )


def _is_harmless_header(is_basic: bool, value: str) -> bool:
    if is_basic:
        user, colon, password = _decoded(value).decode(errors="replace").partition(":")
        # With no password to speak of, the user's name may be a key.
        if colon and _is_words(user, most_digits=3) and _is_placeholder(user, password):
            return True
    if value.startswith("eyJ") and value.endswith("...") and value.rstrip(".").count(".") < 2:
        return True  # a JWT that is cut before its signature
    is_name = _is_words(value, most_digits=3) and _NAMES_A_SECRET.search(value)
    return bool(is_name) or _is_made_up(value)


def _is_simple(password: str) -> bool:
    """Whether it is what people type for a service on their laptop, such as `shop_dev1`."""
    return not re.search(r"[A-Z]", password) and _is_words(password, most_digits=3)


def _is_words(text: str, most_digits: int) -> bool:
    """Whether it is words that one can say, with at most a short number after each."""
    numbers = re.findall(r"\d+", text)
    return (
        bool(re.fullmatch(r"[\w.-]+!?", text, re.ASCII))
        and len(numbers) <= 1
        and len("".join(numbers)) <= most_digits
        and all(map(_can_be_said, re.findall("[A-Za-z]+", text)))
    )


def _can_be_said(letters: str) -> bool:
    if _PLACEHOLDER.fullmatch(letters):
        return True
    words = _WORD.findall(letters)
    if len(words) > 1 and not all(re.fullmatch(r"(?=.*[aeiouyAEIOU]).[a-z]{2,}", w) for w in words):
        return False  # random letters change their case much more often than camelCase does
    return all(len(word) <= 14 and not re.search(r"(?i)[^aeiouy]{5}", word) for word in words)


def _is_sample_jwt(token: str) -> bool:
    signed, _, signature = token.rpartition(".")
    if b'"supabase-demo"' in _decoded(signed.partition(".")[2]):  # Supabase's local default
        return True
    samples = (hmac.digest(key, signed.encode(), "sha256") for key in _DOCUMENTED_JWT_KEYS)
    return _decoded(signature) in samples or "signature" in signature.lower()


def _holds_a_key(body: str) -> bool:
    """False for words, a digest or a stub after the line that begins a private key."""
    runs = _BASE64_RUN.findall(body) or _BASE64_RUN.findall("".join(body.split()))
    return any(
        re.search("[g-z]", run) and re.search("[G-Z]", run) and re.search(r"[\d+/]", run)
        for run in runs
    )


def _decoded(text: str) -> bytes:
    """Decode either alphabet of base64. Return nothing if the text is not base64."""
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return b""
