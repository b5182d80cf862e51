"""The detector reference, as Markdown."""

from itertools import groupby
from typing import Final

from fold.model.manual import Manual

_SCOPES: Final = ("security", "strict", "quality", "redundancy")
_INTRODUCTION: Final = """\
# Detectors

<!-- Generated from the detectors' docstrings: fold explain --markdown > docs/detectors.md -->

`security` is the default scope; [Usage](usage.md#choosing-findings) says how to choose others.
`fold explain NAME` prints one entry.
"""


def render_reference(rules: list[Manual]) -> str:
    rules = sorted(rules, key=lambda rule: (_SCOPES.index(rule.scope), rule.name))
    lines = [_INTRODUCTION, "| detector | scope | reports |", "| --- | --- | --- |"]
    lines += [f"| [`{it.name}`](#{it.name}) | {it.scope} | {it.headline} |" for it in rules]
    for scope, members in groupby(rules, key=lambda rule: rule.scope):
        lines += ["", f"## Scope `{scope}`"]
        for rule in members:
            lines += ["", f"### {rule.name}", "", f"CWE-{rule.cwe}. {rule.text}"]
    return "\n".join(lines) + "\n"
