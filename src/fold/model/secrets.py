"""Recognizes secrets in text, for reporting them and for keeping them out of every output."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.model.text import entropy, words

MASK: Final = "********"

_SHORTEST_TOKEN: Final = 16
_TOKENS: Final = {
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z2-7\d]{16}",
    "a GitHub token": r"gh[pousr]_[A-Za-z\d]{36,}|github_pat_\w{50,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a Slack token": r"xox[abprs]-[A-Za-z\d-]{20,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Stripe key": r"[sr]k_live_[A-Za-z\d]{16,}",
    "a Google API key": r"AIza[\w-]{35}",
    "an npm token": r"npm_[A-Za-z\d]{36}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "an API key": r"sk-(?:proj-|ant-|live-)[\w-]{20,}|sk-[A-Za-z\d]{32,}",
}
_TOKEN: Final = re.compile(r"\b(?:" + "|".join(f"({it})" for it in _TOKENS.values()) + ")")
# Looking for each of some words is far faster than a pattern that starts with a choice.
_TOKEN_HINTS: Final = words(
    "AKIA ASIA ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox hooks.slack k_live_ AIza npm_ pypi-",
    "SG. sk-",
)
_SESSION_HINTS: Final = words("ession( cookieParser( .secret_key SECRET_KEY")
_PRIVATE_KEY: Final = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|[\s\"'+,]|[\w-]+: .*\n)*"
    r"([A-Za-z\d+/]{40,}[^-]*)"
)
_URL_PASSWORD: Final = re.compile(r"://[^\s:/@\"'`]{0,64}:([^\s/@\"'`\[\]]{4,128})@([\w.-]+)")
_SECRET_WORD: Final = re.compile(
    r"secret|passw(?:or)?d|passphrase|pwd|token|(?:api|access|private|signing|auth|encryption)[_-]?key"
)
_WORD_HINTS: Final = "secret", "pass", "pwd", "token", "key"
# What follows that word: the rest of a name that is for the secret itself, then its value.
_ASSIGNED: Final = re.compile(
    r"(?i)(?:[_-]?(?:access[_-]?)?key(?:[_-]base)?|_value)?[\"']?\]?(?:\[\d*\])?"
    r"(?:\s*:\s*&?(?:'static )?(?:str|string|Final))?[ \t]*(?::=|=>|[:=]|(?P<spaced>[ \t]))[ \t]*"
    r"(?:[bru]?(?P<quote>[\"'`])(?P<quoted>[^\"'`\s]{8,200})(?P=quote)"
    r"|(?P<bare>[^\s\"'`]{8,200})[ \t\r]*(?:$|[ \t]#))",
    re.MULTILINE,
)
# Here even a phrase is a key.
_SESSION_KEY: Final = re.compile(
    r"(?:[sS]ession\(\s*\{[^{}]{0,400}?\bsecret\s*:|cookieParser\(|\.secret_key\s*="
    r"|\bSECRET_KEY[\"']\]\s*=)\s*([\"'])([^\"'\n]{3,200})\1"
)
_SIGNING_KEY: Final = re.compile(r"(?:(?:jwt|session|cookie|signing)_?secret|secret_?key)\b")
_PLACEHOLDER: Final = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change_?-?(?:me|this|it)|your|^my[_-]?(?:api|secret|pass|token)|-my-|replace|redacted|todo"
    r"|xxxx|\*\*\*|\.\.\.|0000000|\$\{|\$\(|\{\{|%\(|%s|<.*>|\{[\w./]*\}|\w::\w"
    r"|^-\$\w+\}|abcdefgh"  # another variable as the default, or the alphabet
    r"|^\d+/\d*[a-z]+(?:/|$)"  # a rate, such as `5/min/user`
    r"|^[?&]\w+=|^[$%@]\w+%?$|^(?:[a-z]+://|[./~]|(?:npm|workspace):|[\^>=]+\d+\.\d)"
)
_HASH: Final = re.compile(r"\$(?:argon2\w*|2[aby]|[156y]|scrypt)\$|\$?pbkdf2")
_WORDS: Final = re.compile(r"(?:[A-Za-z][a-z]+\d?|[A-Z]+\d?|[_.:/ -])++[!?]?")
_LOCAL_HOST: Final = re.compile(r"[^.]*|127\..*|.*(?:example\.\w+|\.test|\.invalid|\.local)")
_SECRET_MACRO: Final = re.compile(
    rf"(?i)(?:[-/]D)?\w*(?:{_SECRET_WORD.pattern}|pass|psk|credentials?)(?:_?key|_value)?"
)
_MACRO_VALUE: Final = re.compile(r'(\\?")(.+)\1|((?!.*_t$)[^\s()"]{6,})')
_STRING: Final = re.compile(r"([\"'`])(?:\\.|(?!\1).)+\1")


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    is_certain: bool  # by its own form, and not only by the name that it is given
    is_words: bool = False
    name: str = ""  # the end of what it is given to, in lower case


def _looks_made_up(value: str) -> bool:
    """It is neither words nor a pattern."""
    has_mix = any(c.isalpha() for c in value) and value.isascii()
    is_words = _WORDS.fullmatch(value) and len(re.findall(r"[A-Z\d]", value.title())) * 3 < len(
        value
    )
    is_name = is_words and (value.isupper() or len(re.findall(r"[A-Z\d]", value)) * 3 < len(value))
    return (
        has_mix
        and entropy(value) > 2.7
        and not is_name
        and not re.search(r"\\|\[.*\]|\(.*\)", value)
    )


def _signs(name: str, value: str) -> bool:
    """A key for signing is one even if it is made of words, unless they only name it."""
    is_label = value.isupper() or _letters(value) in _letters(name)
    return bool(_SIGNING_KEY.search(name)) and not is_label


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def has_form_of_credential(secret: Secret, value: str) -> bool:
    """People choose passwords and signing keys. Tokens are made by machines, and are long.

    A password's hash is made to be stored.
    """
    if not secret.name or _SIGNING_KEY.search(secret.name):
        return True
    is_label = _SECRET_WORD.search(value.lower()) and re.fullmatch(r"[A-Za-z_./:-]+", value)
    is_short = "token" in secret.name and len(value) < _SHORTEST_TOKEN
    return not (_HASH.match(value) if secret.kind == "a password" else is_label or is_short)


def find_secrets(text: str, is_code: bool = True) -> list[Secret]:
    """In order. Outside code, a value needs no quotes."""
    kept: list[Secret] = []
    for secret in sorted(_candidates(text, is_code), key=lambda it: (it.start, not it.is_certain)):
        is_real = secret.kind == "a private key" or not _PLACEHOLDER.search(
            text[secret.start : secret.end]
        )
        if is_real and (not kept or kept[-1].end <= secret.start):
            kept.append(secret)
    return kept


def _secret_words(text: str) -> Iterator[re.Match[str]]:
    """The pattern is slow, so it sees only the lines that hold a part of one of its words."""
    lines = set()
    for hint in _WORD_HINTS:
        at = text.find(hint)
        while at >= 0:
            end = text.find("\n", at) % (len(text) + 1)
            lines.add((text.rfind("\n", 0, at) + 1, end))
            at = text.find(hint, end)
    for start, end in sorted(lines):
        yield from _SECRET_WORD.finditer(text, start, end)


def _candidates(text: str, is_code: bool) -> Iterator[Secret]:
    for found in _TOKEN.finditer(text) if any(it in text for it in _TOKEN_HINTS) else ():
        yield Secret(*found.span(), list(_TOKENS)[(found.lastindex or 1) - 1], True)
    for found in _PRIVATE_KEY.finditer(text):
        yield Secret(*found.span(), "a private key", True)
    for found in _URL_PASSWORD.finditer(text):
        if not _LOCAL_HOST.fullmatch(found[2]) and not re.fullmatch(
            "(?i)pass(?:word)?|secret", found[1]
        ):
            yield Secret(*found.span(1), "a password in a URL", False)
    for found in _SESSION_KEY.finditer(text) if any(it in text for it in _SESSION_HINTS) else ():
        yield Secret(*found.span(2), "a secret", False)
    lowered = text.lower()
    for word in _secret_words(lowered if len(lowered) == len(text) else text):
        given = _ASSIGNED.match(text, word.end())
        if given is None or (given["bare"] and (is_code or given["spaced"])):
            continue
        start = text.rfind("\n", 0, word.start()) + 1
        if given["spaced"] and not re.match(
            r"\s*(?:#\s*define|ENV|ARG)\s", text[start : start + 40]
        ):
            continue
        if given["bare"] and re.search(r"[;,]$|^[A-Za-z_]+(?:\.[A-Za-z_]+)+$", given["bare"]):
            continue  # a script inside a configuration file
        group = "quoted" if given["quoted"] else "bare"
        name = text[max(start, word.start() - 12) : given.start(group)].lower()
        is_words = not _looks_made_up(given[group])
        if not is_words or (group == "quoted" and _signs(name, given[group])):
            kind = "a password" if word[0].startswith(("pass", "pwd")) else "a secret"
            yield Secret(*given.span(group), kind, False, is_words, name)


def _is_code(name: str, value: str) -> bool:
    """The number or enumerator of a lexer's token, or the name of another secret, must stay."""
    if re.fullmatch(r"\d+|0[xX][\da-fA-F]+", value):
        return "token" in name.lower() and int(value, 16 if "x" in value.lower() else 10) <= 0xFFFF
    is_macro = re.fullmatch(r"[A-Z]+\d?(?:_[A-Z]+\d?)+", value)
    return bool(
        re.fullmatch(r"[A-Za-z_]+(?:::\w+)+", value)
        or (is_macro and (value.startswith("TOK") or _SECRET_MACRO.fullmatch(value)))
    )


def without_secret_value(flag: str) -> str:
    """`-DTOKEN="abc"` becomes `-DTOKEN="xxx"`, which compiles to code of the same shape."""
    if flag.startswith("-Wp,"):
        return ",".join(map(without_secret_value, flag.split(",")))
    name, equals, value = flag.partition("=")
    parts = _MACRO_VALUE.fullmatch(value)
    if parts and _SECRET_MACRO.fullmatch(name) and not _is_code(name, parts[3] or ""):
        quote, text = parts[1] or "", parts[2] or parts[3]
        return name + equals + quote + ("1" if text.isdigit() else "x") * len(text) + quote
    value = _URL_PASSWORD.sub(
        lambda it: it[0].replace(f":{it[1]}@", f":{'x' * len(it[1])}@"), value
    )
    for secret in find_secrets(value):
        value = value[: secret.start] + "x" * (secret.end - secret.start) + value[secret.end :]
    return name + equals + value


def masked(text: str, has_secret: bool = False) -> str:
    """Columns stay where they are. `has_secret` hides every string, whatever it looks like."""
    for secret in find_secrets(text, is_code=False):
        text = text[: secret.start] + "*" * (secret.end - secret.start) + text[secret.end :]
    if has_secret:
        return _STRING.sub(lambda it: it[1] + "*" * (len(it[0]) - 2) + it[1], text)
    return text
