"""Writes the functions that a caller supplies: callbacks, and the methods of a derived class."""

import re
from typing import Final, final

from fold.confirm.model import Unsupported
from fold.frontends.clang.prototypes import Member, Record, Type
from fold.hunt import vocabulary
from fold.hunt.code import Code, declared
from fold.hunt.services import Service, callbacks_in, service_in, service_of
from fold.hunt.vocabulary import says
from fold.model.text import words

SOURCE: Final = "fuzz_source"  # the stream that holds the data, as in fuzz_input.h

_OF_A_STREAM: Final = words("open read seek unread tell size end")
_NUMBERS: Final = ("integer", "bool", "enum", "real")
_BAD: Final = vocabulary.FAILURE | words("fail failed abort unsupported")


@final
class StandIns:
    def __init__(self, code: Code, records: dict[str, Record]) -> None:
        self._code = code
        self._records = records

    def source(self, member: Member, data: str) -> str:
        """An argument through which the library reads the data."""
        code, type_ = self._code, member.type
        code.add(f"fuzz_serve(&{data});")
        code.is_served = True
        if type_.inner.kind == "function":
            return self._function(member)
        if self._records[type_.inner.name].pure_methods:
            name = self.derived(type_.inner.name, member.name)
        else:
            name = code.fresh(member.name or "callbacks")
            code.add(f"{declared(type_.inner.spelling, name)} = {{{'0' * (not code.is_cxx)}}};")
            for field in callbacks_in(self._records[type_.inner.name]):
                code.add(f"{name}.{field.name} = {self._function(field)};")
        return "&" * (type_.kind == "pointer") + name

    def callback(self, member: Member) -> str:
        """Any but a reader. One that looks like it may as well be given data to write."""
        service = service_of(member)
        if service.role == "read" or says(service.name, words("read reader input")):
            raise Unsupported(f"a harness cannot stand in for `{member.name or 'a callback'}`")
        return self._function(member)

    def _function(self, member: Member) -> str:
        service = service_of(member)
        name = self._code.fresh(f"on_{member.name.removeprefix('on_') or 'call'}")
        stream = f"&{SOURCE}" * (self._code.is_served and service.role in _OF_A_STREAM)
        head = _head(name, service, "void")
        self._code.definitions += f"static {head} {self._body(service, stream)}".splitlines()
        return name

    def derived(self, base: str, wish: str) -> str:
        """An object of a class that completes an abstract one. It reads the data, or is a sink."""
        code, methods = self._code, self._records[base].pure_methods
        roles = {service_in(it).role for it in methods}
        is_source = "read" in roles and code.is_served
        stream = f"&{SOURCE}" if is_source else "(fuzz_stream *)&fuzz_sink" * ("write" in roles)
        if "read" in roles and not stream:
            raise Unsupported(f"nothing says what a `{base}` has to give")
        if any(it.short_name.startswith("operator ") for it in methods):
            raise Unsupported(f"a harness cannot stand in for a conversion of `{base}`")
        lines = ["struct fuzz_stream fuzz_sink;"] * ("fuzz_sink" in stream)
        for method in methods:
            head = _head(method.short_name, service_in(method), "") + " const" * method.is_const
            is_chained = method.result.kind == "reference" and method.result.inner.name == base
            body = "{ return *this; }" if is_chained else self._body(service_in(method), stream)
            lines += f"{head} noexcept {body}".splitlines()
        kind = code.fresh("fuzz_" + re.sub(r"\W", "", base.rpartition("::")[2]))
        members = [f"    {it}" for it in lines]
        code.definitions += ["namespace {", f"struct {kind} : {base} {{", *members, "};", "}"]
        name = code.fresh(wish or "stand_in")
        code.add(f"{kind} {name}{{}};")
        return name

    def _body(self, service: Service, stream: str) -> str:
        """Where a result has two usual meanings, the input chooses."""
        role, result = service.role, service.result
        if role in ("allocate", "free"):
            return f"{{ {self._allocation(service)}; }}"
        if stream and role == "open":
            return f"{{ ({stream})->at = 0; return {self._code.cast(result.spelling, stream)}; }}"
        steps, answer = list[str](), ""
        if role in ("read", "write") and (stream or role == "write"):
            steps, answer = self._transfer(service, stream or "NULL")
        elif stream and role == "seek":
            offset, *others = service.among("integer") + service.among("enum")
            whence = f"(int)p{others[0]}" if others else "SEEK_SET"
            whence = "SEEK_CUR" if says(service.name, words("skip")) else whence
            whence = "SEEK_END" if says(service.name, words("end")) else whence
            steps = [f"int is_done = fuzz_seek({stream}, p{offset}, {whence});"]
            place = f"({self._choice()} ? 0 : ({stream})->at)" if result.size == 8 else ""
            answer = self._status(result, "is_done", place)
        elif stream and role == "unread":
            steps = [f"fuzz_seek({stream}, -1, SEEK_CUR);"]
            answer = next((f"p{at}" for at in service.among("integer")), "0")
        elif stream and role in ("tell", "size", "end"):
            value = f"({stream})->{'at' if role == 'tell' else 'size'}"
            if role == "end":
                value = (
                    f"({stream})->at {'<' if says(service.name, words('not')) else '>='} {value}"
                )
            steps = [f"if (p{at}) *p{at} = {value};" for at in service.outputs]
            answer = self._status(result, "1") if service.outputs else value
        elif result.kind in _NUMBERS:
            answer = "!" * (result.kind == "bool") + self._choice()
        if result.kind not in ("void", *_NUMBERS):
            raise Unsupported(f"a harness cannot stand in for `{service.name or 'a callback'}`")
        if result.kind != "void":
            cast = self._code.cast(
                result.spelling, answer if answer.isidentifier() else f"({answer})"
            )
            steps.append(f"return {answer if result.kind == 'bool' else cast};")
        if steps[1:]:
            return "\n".join(["{", *(f"    {it}" for it in steps), "}"])
        return f"{{ {steps[0]} }}" if steps else "{}"

    def _choice(self) -> str:
        self._code.answer = self._code.answer or f"{self._code.choice()} % 2"
        return "fuzz_answer"

    def _transfer(self, service: Service, stream: str) -> tuple[list[str], str]:
        sizes, result, buffer = service.sizes, service.result, service.buffer
        is_told = sizes[0] in service.outputs
        # As for `fread`. A second number of another type is a position, or holds flags.
        kinds = (result, *(service.parameters[at].type for at in sizes[:2]))
        is_alike = len({it.spelling.removeprefix("const ") for it in kinds}) == 1
        is_items = sizes[:2] == [buffer + 1, buffer + 2] and is_alike
        item, count = (f"p{sizes[0]}", f"p{sizes[1]}") if is_items else ("1", f"p{sizes[0]}")
        steps = [f"fuzz_seek({stream}, p{at}, SEEK_SET);" for at in service.places[:1]]
        steps *= stream != "NULL"
        call = f"fuzz_{service.role}({stream}, p{buffer}, {item}, {'*' * is_told}{count})"
        steps.append(f"size_t done = {call};")
        told = [at for at in service.outputs if at > buffer]
        steps += [f"if (p{at}) *p{at} = done;" for at in told[:1]]
        if told or result.kind != "integer":
            return steps, self._status(result, "done" if told else f"done == (size_t){count}")
        if result.size == 8 or "unsigned" in result.spelling or "uint" in result.spelling:
            return steps, "done"
        is_too_narrow = service.parameters[sizes[0]].type.size > result.size  # for a count
        is_status = "!" * is_too_narrow + self._choice()
        return steps, f"{is_status} ? -(done != (size_t){count}) : (int)done"

    def _status(self, result: Type, is_good: str, otherwise: str = "") -> str:
        """By the usual rules: true, the first enumerator, or zero means success."""
        if result.kind == "bool" or "bool" in result.spelling.lower():
            return f"!!({is_good})"
        names = result.enumerators
        good = next((it for it in names if says(it, vocabulary.SUCCESS)), names[0] if names else "")
        bad = next((it for it in names if says(it, _BAD)), names[-1] if names else "-1")
        good = good or otherwise or "0"
        return good if is_good == "1" else f"{is_good} ? {good} : {bad}"

    def _allocation(self, service: Service) -> str:
        if service.role == "free":
            return f"free((void *)p{service.blocks[-1]})" + "; return 0" * (
                service.result.kind == "integer"
            )
        sizes = service.among("integer")
        is_resized = "realloc" in service.name.lower() and service.blocks
        if is_resized:
            call = f"realloc((void *)p{service.blocks[-1]}, p{sizes[-1]})"
        elif len(sizes) == 2 and "align" not in service.name.lower():
            call = f"calloc(p{sizes[0]}, p{sizes[1]})"
        elif len(sizes) == 1:
            call = f"malloc(p{sizes[0]})"
        else:
            raise Unsupported(f"a harness cannot stand in for `{service.name}`")
        return f"return {self._code.cast(service.result.spelling, call)}"


def _head(name: str, service: Service, empty: str) -> str:
    listed = ", ".join(
        declared(it.type.spelling, f"p{at}") if set("([") & set(it.type.spelling)
        else f"{it.type.spelling} p{at}"
        for at, it in enumerate(service.parameters)
    )  # fmt: skip
    return f"{service.result.spelling} {name}({listed or empty})"
