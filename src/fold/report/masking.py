"""Keeps secrets out of reports: out of source lines, and out of what messages quote."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Final

from msgspec.structs import replace

from fold.model.finding import CompileUnit, Finding, Gap, Report
from fold.model.secrets import MASK, find_secrets, masked, without_secret_value

LineReader = Callable[[str, int], str]

_KEY_START: Final = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_DATA: Final = r"[A-Za-z\d+/=]"
# A line of a key in a file of its own or in a string literal: data, a header, or nothing.
_KEY_LINE: Final = rf"[\s\"'`+]*+(?:[\w-]+: .*|{_KEY_DATA}*+(?:\\[rn])*+[\s\"'`+,;)\\]*+)"
_SHORTEST_SECRET: Final = 6
_LONGEST_KEY: Final = 300  # lines


def is_about_a_secret(finding: Finding) -> bool:
    rule = finding.evidence.values.get("rule", "")
    return finding.detector == "hardcoded-secret" or rule.endswith("secret")


def secret_values(texts: Iterable[str]) -> list[str]:
    """The longest first. A short one may be any word, and is masked only where it is recognized."""
    found = {text[it.start : it.end] for text in texts for it in find_secrets(text, is_code=False)}
    return sorted(
        (it for it in found if len(it) >= _SHORTEST_SECRET), key=lambda it: (-len(it), it)
    )


def without_values(text: str, values: Sequence[str]) -> str:
    for value in values:
        text = text.replace(value, "*" * len(value))
    return text


def without_secrets(
    read_line: LineReader, findings: list[Finding], values: Sequence[str] = ()
) -> LineReader:
    """Every writer that shows source lines reads them through this."""
    places = {
        (finding.location.path, finding.location.line): finding.location.column
        for finding in findings
        if is_about_a_secret(finding)
    }

    def is_in_key(path: str, line: int) -> bool:
        for above in range(line - 1, max(line - _LONGEST_KEY, 0), -1):
            text = read_line(path, above)
            if "-----BEGIN" in text:
                return bool(re.search(_KEY_START, text)) and "-----END" not in text
            if not re.fullmatch(_KEY_LINE, text):
                break
        return False

    @functools.cache
    def read(path: str, line: int) -> str:
        text, column = read_line(path, line), places.get((path, line))
        if column is not None and "PRIVATE KEY" in text:
            return text[: column - 1] + MASK
        may_be_key = "-----END" in text or (text.strip() and re.fullmatch(_KEY_LINE, text))
        if may_be_key and is_in_key(path, line):
            data, dashes, rest = text.partition("-----END")
            return re.sub(_KEY_DATA, "*", data) + dashes + rest
        return without_values(masked(text, has_secret=column is not None), values)

    return read


def without_secret_flags(unit: CompileUnit) -> CompileUnit:
    return replace(unit, arguments=tuple(map(without_secret_value, unit.arguments)))


def with_masked_messages(report: Report, values: Sequence[str] = ()) -> Report:
    """Messages quote conditions and arguments, and with them any literal that those hold."""
    hide = functools.cache(lambda text: without_values(masked(text), values))

    def finding(found: Finding) -> Finding:
        evidence = replace(
            found.evidence,
            values={hide(name): hide(value) for name, value in found.evidence.values.items()},
            precondition=found.evidence.precondition and hide(found.evidence.precondition),
        )
        trace = [replace(step, message=hide(step.message)) for step in found.trace]
        message, merged = hide(found.message), list(map(finding, found.merged))
        return replace(found, message=message, trace=trace, evidence=evidence, merged=merged)

    def gaps(listed: list[Gap]) -> list[Gap]:
        return [replace(gap, reason=hide(gap.reason)) for gap in listed]

    coverage, *lanes = (
        replace(it, failed=gaps(it.failed), degraded=gaps(it.degraded))
        for it in (report.coverage, *report.lanes.values())
    )
    return replace(
        report,
        findings=list(map(finding, report.findings)),
        baselined=list(map(finding, report.baselined)),
        coverage=coverage,
        units=list(map(without_secret_flags, report.units)),
        lanes=dict(zip(report.lanes, lanes, strict=True)),
    )
