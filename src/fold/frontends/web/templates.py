"""Jinja, Django and EJS templates as the common tree, with a call for each unescaped output."""

import re
from typing import Final, final

from fold.frontends.web.parsing import read_module
from fold.ir.web import Module, Node, walk
from fold.model.text import words

RAW: Final = "template.raw"  # the library names that the packs know these by
INCLUDE: Final = "template.include"
SUFFIXES: Final = (".ejs", ".html", ".njk", ".htm", ".j2", ".jinja", ".jinja2")

_EJS_TAG: Final = re.compile(r"<%(?!%)([-=_#]?)(.*?)[-_]?%>", re.DOTALL)
_OLD_INCLUDE: Final = re.compile(r"\s*include\s+([\w./-]+)\s*")
_JINJA_TAG: Final = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*(comment|raw|verbatim)\b.*?end\1\s*-?%\}|(?i:<(/?)script\b)|-->"
    r"|\{\{[-+]?(?P<output>.*?)-?\}\}|\{%[-+]?\s*(?P<tag>\w+)(?P<rest>.*?)-?%\}",
    re.DOTALL,
)
_STRING: Final = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_FILTERED: Final = re.compile(rf"(?:{_STRING}|\([^()]*\)|[^|])+")
_NAMED: Final = re.compile(rf"(\w+)\s*=\s*((?:{_STRING}|[^\s,])+)")
# Any other filter, as any other call out of sight, gives a clean result.
_KEEPS_TEXT: Final = words(
    "safe safeseq upper lower title capitalize capfirst trim default default_if_none d join first "
    "last list reverse sort dictsort string replace cut add slice center indent wordwrap truncate "
    "truncatechars truncatewords truncatechars_html truncatewords_html linebreaks linebreaksbr"
)


def read_template(name: str, text: str, escapes: bool = True) -> Module:
    """`escapes` says whether Jinja's and Django's outputs do so unless they are told otherwise."""
    if name.endswith(".ejs") or ("<%" in text and "{{" not in text and "{%" not in text):
        return _read_ejs(text)
    return Module("python", _Jinja(text, escapes).body(), [], [], [])


def _read_ejs(text: str) -> Module:
    """Its code stays where it is, and blanks take the place of the page."""
    pieces, end = [], 0
    for tag in _EJS_TAG.finditer(text):
        mark, code = tag[1], tag[2]
        pieces.append(_blank(text[end : tag.start()]))
        if old := _OLD_INCLUDE.fullmatch(code):
            pieces.append(f";include('{old[1]}');" + "\n" * code.count("\n"))
        elif mark == "-":
            pieces.append(f";${'(' + code.replace(';', ' ')});")
        elif mark in ("=", "#"):
            pieces.append(_blank(tag[0]))
        else:
            pieces.append("   " + re.sub(r"(?<![:'\"])//[^\n]*$", "", code) + " ")
        end = tag.end()
    module = read_module("template.js", "".join(pieces).encode())
    for callee in (it.parts[0] for it in walk(module.body) if it.kind == "call"):
        if callee.kind == "name" and callee.text in ("$", "include"):
            callee.kind, callee.text = "module", RAW if callee.text == "$" else INCLUDE
    return module


def _blank(text: str) -> str:
    return "\n" * text.count("\n") + " " * len(text.rpartition("\n")[2])


@final
class _Jinja:
    """Conditions are left out: every branch is taken."""

    def __init__(self, text: str, escapes: bool) -> None:
        self._text = text
        self._escaping = [escapes]
        self._start = 0  # of the tag that is being read
        self._script: int | None = None  # where the open script began
        self._open = [self._node("block")]

    def body(self) -> Node:
        for found in _JINJA_TAG.finditer(self._text):
            self._start = found.start()
            if found["output"]:
                self._output(found["output"])
            elif found["tag"]:
                self._tag(found["tag"], found["rest"].strip())
            elif found[0][0] != "{":  # a script may stand in a comment
                self._script = found.end() if found[2] == "" else None
        return self._open[0]

    def _node(self, kind: str, text: str = "", *parts: Node) -> Node:
        line = self._text.count("\n", 0, self._start) + 1
        return Node(
            kind, text, [*parts], line, self._start - self._text.rfind("\n", 0, self._start)
        )

    def _add(self, kind: str, *parts: Node) -> None:
        self._open[-1].parts.append(self._node(kind, "", *parts))

    def _python(self, code: str) -> Node:
        code = re.sub(r"(?<=[A-Za-z_\]])\.(\d+)", r"[\1]", code).replace("~", "+")
        module = read_module("template.py", " ".join(code.split()).removesuffix(".all").encode())
        place = self._node("other")
        if module.problems or len(module.body.parts) != 1:
            return place
        for node in walk(module.body):
            node.line, node.column = place.line, place.column
        return module.body.parts[0]

    def _expression(self, code: str) -> Node:
        is_text = _KEEPS_TEXT.issuperset(_filters(code))
        head = _FILTERED.match(code)
        return self._python(head[0]) if head and is_text else self._node("other")

    def _output(self, code: str) -> None:
        if not self._escaping[-1] or "safe" in _filters(code) or self._is_bare_script():
            self._add("call", self._node("module", RAW), self._expression(code))
        elif "(" in code:  # it may be a macro
            self._add("other", self._expression(code))

    def _is_bare_script(self) -> bool:
        """Outside a script's strings, text is code without any character that is escaped."""
        if self._script is None:
            return False
        tag, _, script = self._text[self._script : self._start].partition(">")
        line = re.sub(_STRING, "", script.rpartition("\n")[2])
        is_code = "type=" not in tag or "javascript" in tag or "module" in tag
        return (
            is_code and bool(script) and script.count("`") % 2 == 0 and not set(line) & set("'\"")
        )

    def _tag(self, name: str, rest: str) -> None:
        if name == "for" and " in " in rest:
            target, source = rest.split(" in ", 1)
            source = re.sub(r"\.items$", ".items()", re.split(r" if | reversed$", source)[0])
            body, targets = self._node("block"), f"[{target}]" if "," in target else target
            self._add("for", self._python(targets), self._expression(source), body)
            self._open.append(body)
        elif name == "macro":
            macro = self._python(f"def {rest}: pass")
            self._open[-1].parts.append(macro)
            self._open.append(macro.parts[1].parts[1] if macro.kind == "declare" else macro)
        elif name in ("endfor", "endmacro") and len(self._open) > 1:
            self._open.pop()
        elif name == "autoescape":
            self._escaping.append(rest.lower() not in ("off", "false"))
        elif name == "endautoescape" and len(self._escaping) > 1:
            self._escaping.pop()
        elif name == "set":
            target, _, value = rest.partition("=")
            self._add("declare", self._python(target), self._expression(value))
        elif name == "with":
            for target, value in _NAMED.findall(re.sub(r"(\S+) as (\w+)", r"\2=\1", rest)):
                self._add("declare", self._node("name", target), self._expression(value))
        elif name in ("include", "extends") and (file := re.match(_STRING, rest)):
            given = [self._node("keyword", k, self._expression(v)) for k, v in _NAMED.findall(rest)]
            self._add("call", self._node("module", INCLUDE), self._python(file[0]), *given)


def _filters(code: str) -> list[str]:
    return [re.split(r"\W", it.strip())[0] for it in _FILTERED.findall(code)[1:]]
