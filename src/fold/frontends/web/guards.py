"""What a test shows about the input that it looks at."""

import functools
import re
import warnings
from typing import Final

from fold.frontends.web.values import (
    CLEAN,
    COMMAND,
    EVERY_KIND,
    HOLE,
    HTML,
    JWT,
    NORMALIZED,
    PATH,
    SQL,
    SSRF,
    UNKNOWN,
    Cleared,
    Taints,
    Value,
    clearing,
)

REGEX: Final = "regex"  # the `path` of a regular expression, whose `sketch` is its pattern

# Text without any of these does no harm to that kind of sink.
_DANGEROUS: Final = {
    SQL: "'",
    COMMAND: ";|&`$",
    HTML: "<",
    PATH: "/",
    SSRF: "/:.",
    JWT: ":/",
}
_HOST_PARTS: Final = frozenset({"hostname", "host", "netloc", "origin"})
_WHOLE_HOST: Final = re.compile(r"\w+://[^/]+/")
_ATOM: Final = re.compile(
    r"\(\?(?:P?<\w+>|[a-zA-Z]*[:)]|<?[=!])|\{[\d,]*\}|[()|^$*+?]|\\[AZzbB]"  # no character
    r"|(\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|.)",
    re.DOTALL,
)
_ANCHORED: Final = re.compile(r"(?:\^|\\A).*(?:\$|\\[Zz])", re.DOTALL)


def _vouched_for(taints: Taints) -> Cleared:
    """It is one of the values that the program allows. For a host, so is the URL's target."""
    hosts = [taint.origin[:-1] for taint in taints if taint.origin[-1] in _HOST_PARTS]
    return clearing(taints, EVERY_KIND) | {(url, kind) for url in hosts for kind in (SSRF, JWT)}


def host_vetted(host: Value) -> Value:
    return Value(if_true=frozenset(it for it in _vouched_for(host.taints) if it[1] == SSRF))


def _is_single(value: Value) -> bool:
    return bool(value.taints) and not value.held


def equal(first: Value, second: Value) -> Value:
    if first.constant is not UNKNOWN and second.constant is not UNKNOWN:
        return Value(first.constant == second.constant)
    for tested, other in ((first, second), (second, first)):
        if isinstance(other.constant, bool) or other.constant in (None, -1):
            is_direct = other.constant is True
            if tested.if_true or tested.if_false:
                return tested if is_direct else negated(tested)
        if _is_single(tested) and not other.every_taint:
            return Value(if_true=_vouched_for(tested.taints))
    return (
        Value(if_true=first.if_true | second.if_true)
        if REGEX in (first.path, second.path)
        else CLEAN
    )


def negated(test: Value) -> Value:
    truth = UNKNOWN if test.truth is None else not test.truth
    return Value(truth, if_true=test.if_false, if_false=test.if_true)


def contains(container: Value, item: Value) -> Value:
    if isinstance(container.constant, str) and isinstance(item.constant, str):
        return Value(item.constant in container.constant)
    if _is_single(item) and not container.every_taint:
        return Value(if_true=_vouched_for(item.taints))
    if isinstance(item.constant, str) and not container.is_data:
        return Value(if_false=clearing(container.taints, kinds_without(item.constant)))
    return CLEAN


def kinds_without(text: str) -> list[str]:
    """The sinks that are safe from a string in which `text` does not occur."""
    kinds = [kind for kind, dangerous in _DANGEROUS.items() if text == dangerous]
    return [*kinds, PATH] if text in ("..", "../", "/..", "..\\") else kinds


def starts_with(subject: Value, start: Value) -> Value:
    if isinstance(subject.constant, str) and isinstance(start.constant, str):
        return Value(subject.constant.startswith(start.constant))
    if start.every_taint or not subject.taints:
        return CLEAN
    normalized = tuple(taint for taint in subject.taints if NORMALIZED in taint.safe)
    if start.text.startswith(".."):  # of a path made relative to the folder that is allowed
        return Value(if_false=clearing(normalized, [PATH]))
    texts = [it.text for it in start.items or (start,)]
    pins_host = all(text.startswith(HOLE) or _WHOLE_HOST.match(text) for text in texts)
    shown = clearing(subject.taints, [SSRF, JWT] if pins_host else [])
    return Value(if_true=shown | clearing(normalized, [PATH]))


def ends_with(subject: Value, end: Value) -> Value:
    hosts = tuple(taint for taint in subject.taints if taint.origin[-1] in _HOST_PARTS)
    return Value(if_true=_vouched_for(hosts)) if end.text.startswith((".", HOLE)) else CLEAN


def validated(subject: Value) -> Value:
    return Value(if_true=clearing(subject.taints, EVERY_KIND))


@functools.cache
def _matched_by(pattern: str) -> frozenset[str]:
    """The dangerous characters that some part of the pattern matches. It is never run whole."""
    found: set[str] = set()
    for atom in filter(None, _ATOM.findall(pattern)):
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled = re.compile(atom)
        except re.error:
            continue  # as `\p{L}`, which holds letters only
        found.update(filter(compiled.fullmatch, "".join(_DANGEROUS.values())))
    return frozenset(found)


def pattern_of(value: Value) -> str | None:
    if value.path == REGEX:
        return value.sketch or None
    return value.constant if isinstance(value.constant, str) else None


def kinds_removed_by(pattern: str) -> list[str]:
    """The sinks that are safe from a string in which nothing matches the pattern."""
    is_one_character = len([it for it in _ATOM.findall(pattern) if it]) == 1 or "|" in pattern
    matched = _matched_by(pattern) if is_one_character else frozenset()
    return [kind for kind, dangerous in _DANGEROUS.items() if matched.issuperset(dangerous)]


def matches(pattern: str | None, subject: Value, anchors: str = "") -> Value:
    """`anchors` are those that the function adds. A pattern out of sight is taken to be strict."""
    if pattern is None:
        return validated(subject)
    whole = "^" * ("^" in anchors) + pattern + "$" * ("$" in anchors)
    if _ANCHORED.fullmatch(whole):
        matched = _matched_by(pattern)
        kinds = [kind for kind, dangerous in _DANGEROUS.items() if matched.isdisjoint(dangerous)]
        kinds += [PATH] if "." not in matched else []
        kinds += [SSRF] if re.search(r"//[\w\\.-]+\\?/", pattern.replace("\\/", "/")) else []
        return Value(if_true=clearing(subject.taints, kinds))
    kinds = kinds_removed_by(pattern) + ([PATH] if r"\.\." in pattern else [])
    return Value(if_false=clearing(subject.taints, [] if anchors else kinds))
