"""What FastAPI and Pydantic let through of a request."""

import re
from collections.abc import Iterator
from typing import Final, final

from fold.frontends.web import guards, library
from fold.frontends.web.functions import Functions
from fold.frontends.web.library import Arguments
from fold.frontends.web.values import CLEAN, Class, Value, settled, with_field
from fold.ir.web import Node, dotted, walk

HARMLESS_TYPE: Final = re.compile(
    r"(?:(?:Annotated|Optional|[Ll]ist)\[)*(?:\w+\.)?"
    r"(?:int|float|bool|number|boolean|UUID\d?|date|datetime|Decimal|Literal|Response)\b.*"
)
_PATTERN: Final = re.compile(r"""\b(?:pattern|regex)=r?(["'])(.*?)\1""")
_FIELD_VALIDATORS: Final = frozenset({"field_validator()", "validator()"})


def constrained(value: Value, declaration: Node) -> Value:
    """By a `pattern` in the type of a field or parameter, or in its default."""
    patterns = [it[2] for it in _PATTERN.finditer(declaration.text)]
    patterns += [
        it.parts[0].text
        for it in walk(declaration)
        if it.kind == "keyword" and it.text in ("pattern", "regex") and it.parts[0].kind == "text"
    ]
    for pattern in patterns:
        value = settled(value, guards.matches(pattern, value).if_true)
    return value


def is_enumeration(value: Value) -> bool:
    return any("enum." in it for made in value.classes for it in made.library_bases())


@final
class Validators:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    def validated(self, sent: Value, model: Class) -> Value:
        """`sent` with each field as the model's types and its own validators leave it."""
        for owner, field in _fields(model):
            name = field.parts[0].text
            kind = Node("parameter", field.text.removesuffix("|None").strip(), [], 0, 0)
            if HARMLESS_TYPE.fullmatch(field.text) or is_enumeration(
                self._functions.typed(kind, owner.frame)
            ):
                sent = with_field(sent, name, CLEAN)
                continue
            given = library.item(sent, name, "")
            value = constrained(given, field)
            for check in _checks(model, name):
                arguments = Arguments([CLEAN, value], {})
                value = self._functions.call(check.code[0], arguments, field)
            if value is not given:
                sent = with_field(sent, name, value)
        return sent


def _fields(model: Class) -> Iterator[tuple[Class, Node]]:
    for owner in reversed(model.lineage()):
        yield from (
            (owner, it) for it in owner.node.parts[1].parts if it.kind == "declare" and it.text
        )


def _checks(model: Class, field: str) -> Iterator[Value]:
    for owner in reversed(model.lineage()):
        for function in (it.parts[1] for it in owner.node.parts[1].parts if it.kind == "declare"):
            for decorator in function.decorators if function.kind == "function" else ():
                is_validator = dotted(decorator).rpartition(".")[2] in _FIELD_VALIDATORS
                if is_validator and any(it.text in (field, "*") for it in decorator.parts[1:]):
                    yield owner.members[function.text]
