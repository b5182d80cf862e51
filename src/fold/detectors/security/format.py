from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Comparison, Remark, Survey, short, slips_of, spot_in
from fold.engine.checker import PRINTED
from fold.ir import instructions as ir
from fold.ir import outline
from fold.ir.program import Body, Program

# The argument that is the format. A `va_list` follows it.
_PRINTERS: Final = {"vprintf": 0, "vwarn": 0, "vwarnx": 0, "vsnprintf": 2} | dict.fromkeys(
    ("vfprintf", "vsprintf", "vdprintf", "vasprintf", "vsyslog", "verr", "verrx"), 1
)
_WORDS: Final = {"p": "a pointer", "f": "a floating-point number"}


class Format(Comparison):
    """A format and its arguments disagree.

    Covers the `printf` and `scanf` families, functions with a `format` attribute, and the project's
    own functions that hand a parameter on to `vprintf` or its kin as the format.

        printf("%zu bytes: %s\\n", name, size);

    Not reported: types that the target passes and prints alike, such as `long` and `long long` on
    64-bit Linux, or that differ only in sign; and flags that have no effect.
    """

    name = "format"
    cwe = 686

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        found = {(it.spot.path, it.spot.line): it for it in slips_of(survey, outline.FORMAT)}
        program = survey.program
        users = survey.links.users
        wrappers = _wrappers(program, users)
        for symbol in sorted({user for it in wrappers for user in users.get(it, ())}):
            function = program.functions[symbol]
            for call, callee in function.body.direct_calls():
                problem = _problem(program, function.body, call, wrappers.get(callee))
                if problem:
                    spot, name = spot_in(function, call.at), short(program.heads[callee].name)
                    remark = Remark(spot, f"the format of `{name}` {problem}", name)
                    found.setdefault((spot.path, spot.line), remark)
        yield from found.values()


def _wrappers(program: Program, users: dict[str, set[str]]) -> dict[str, int]:
    """The variadic functions whose last named parameter is a format that Clang cannot check."""
    formats = {
        symbol: _PRINTERS[declaration.name]
        for symbol, declaration in program.declarations.items()
        if declaration.name in _PRINTERS and symbol not in program.heads
    }
    pending, found = sorted(formats), {}
    for printer in pending:
        for symbol in sorted(users.get(printer, set()) - formats.keys()):
            body = program.functions[symbol].body
            index = len(body.parameters) - (1 if body.variadic else 2)
            if index >= 0 and _hands_on(body, index, printer, formats[printer]):
                formats[symbol] = index
                if not body.variadic:
                    pending.append(symbol)
                elif symbol in program.declarations:
                    found[symbol] = index
    return {
        it: index for it, index in found.items() if program.declarations[it].format_argument < 0
    }


def _hands_on(body: Body, parameter: int, printer: str, argument: int) -> bool:
    copies = [step for step in body.instructions() if type(step) is ir.Copy]
    holders = {parameter, *(it.dest for it in copies if it.source == parameter)}
    is_changed = any(it.dest in holders and it.source != parameter for it in copies)
    return not is_changed and any(
        callee == printer and not holders.isdisjoint(call.arguments[argument : argument + 1])
        for call, callee in body.direct_calls()
    )


def _problem(program: Program, body: Body, call: ir.Call, index: int | None) -> str:
    if index is None or index >= len(call.arguments):
        return ""
    text = body.constant_of(call.arguments[index])
    if type(text) is not ir.StringAddress:
        return ""
    given, wanted = call.argument_types[index + 1 :], []
    for match in PRINTED.finditer(text.data.partition(b"\0")[0]):
        least, precision, size, letter = match.groups()
        shown = match[0].decode(errors="replace")
        wanted += [(shown, "i32")] * [least, precision].count(b"*")
        if letter in b"diouxXc":
            bits = {b"ll": "64", b"q": "64", b"j": "64", b"L": "64"}.get(size, "32")
            is_word = size in (b"l", b"z", b"t") and letter != b"c"
            wanted.append((shown, "i" + (program.pointer_type[1:] if is_word else bits)))
        elif letter in b"spnaAeEfFgG":
            wanted.append((shown, "p" if letter in b"spn" else "f"))
        elif letter not in b"%m":
            return ""  # numbered arguments, or a conversion of the project's own
    for (shown, kind), actual in zip(wanted, given, strict=False):
        if _described(kind) != _described(actual):
            return f"has `{shown}` for {_described(kind)}, but is given {_described(actual)}"
    # A macro with a fixed number of arguments makes its users pass a dummy.
    if len(wanted) > len(given) or any(it >= 0 for it in call.arguments[index + 1 + len(wanted) :]):
        return f"takes {len(wanted)} argument{'s' * (len(wanted) != 1)}, but is given {len(given)}"
    return ""


def _described(kind: str) -> str:
    return _WORDS.get(kind[0]) or f"a {max(int(kind[1:]), 32)}-bit integer"
