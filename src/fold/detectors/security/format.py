from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Comparison, Remark, Survey, short, slips_of, spot_in
from fold.engine.checker import PRINTED
from fold.ir import instructions as ir
from fold.ir import outline
from fold.ir.program import Body, Program
from fold.model.text import words, words_of

# The argument that is the format. A `va_list` follows it.
_PRINTERS: Final = {"vprintf": 0, "vwarn": 0, "vwarnx": 0, "vsnprintf": 2} | dict.fromkeys(
    ("vfprintf", "vsprintf", "vdprintf", "vasprintf", "vsyslog", "verr", "verrx"), 1
)
_LIBRARY: Final = {name[1:]: index for name, index in _PRINTERS.items()}
_TEXTS: Final = ("std::basic_string::c_str", "std::basic_string::data", "::what")
_PRINTS: Final = words("error warning warn fatal info log debug trace printf print die panic")
_LEAST_FITTING: Final = 3  # calls, and for each that does not fit
_WORDS: Final = {"p": "a pointer", "f": "a floating-point number"}


class Format(Comparison):
    """A format and its arguments disagree.

    Covers the `printf` and `scanf` families, functions with a `format` attribute, and the project's
    own functions that hand a parameter on to `vprintf` or its kin as the format. A variadic
    function out of sight counts if most of its calls fit such a format. Also an object among the
    arguments, and a `std::string`'s text as the format itself.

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
        wrappers = _wrappers(program, users) | _believed_wrappers(program, users)
        for symbol in sorted({user for it in wrappers for user in users.get(it, ())}):
            function = program.functions[symbol]
            for call, callee in function.body.direct_calls():
                problem = _problem(program, function.body, call, wrappers.get(callee))
                if problem:
                    spot, name = (
                        spot_in(function, call.at),
                        short(program.declarations[callee].name),
                    )
                    remark = Remark(spot, f"the format of `{name}` {problem}", name)
                    if callee not in program.heads:
                        remark = remark._replace(confidence="heuristic")
                    found.setdefault((spot.path, spot.line), remark)
        for remark in _texts_as_formats(survey, wrappers):
            found.setdefault((remark.spot.path, remark.spot.line), remark)
        yield from found.values()


def _texts_as_formats(survey: Survey, wrappers: dict[str, int]) -> Iterator[Remark]:
    """`printf(text.c_str())`, with no arguments for a `%` that the text may hold."""
    program, users = survey.program, survey.links.users
    declared = program.declarations
    texts = {it for it in users if it in declared and declared[it].name.endswith(_TEXTS)}
    for symbol in sorted({user for it in texts for user in users[it]}):
        function = program.functions[symbol]
        calls = function.body.direct_calls()
        made = {call.dest for call, callee in calls if callee in texts}
        for call, callee in calls:
            known = declared.get(callee)
            if known is None or not call.arguments or call.arguments[-1] not in made:
                continue
            index = wrappers.get(callee, _LIBRARY.get(known.name, known.format_argument))
            if index == len(call.arguments) - 1:
                name = short(known.name)
                message = f"this text is the format of `{name}`, so a `%` in it reads an argument"
                yield Remark(spot_in(function, call.at), message, name)


def _believed_wrappers(program: Program, users: dict[str, set[str]]) -> dict[str, int]:
    """Variadic functions out of sight, whose calls nearly all fit a format of `printf`."""
    found = {}
    for symbol in sorted(users.keys() - program.heads.keys()):
        known = program.declarations.get(symbol)
        if known is None or known.system or not known.is_variadic or known.format_argument >= 0:
            continue
        index, fitting, other = len(known.access) - 1, 0, 0
        for body in (program.functions[it].body for it in sorted(users[symbol])):
            for call in (call for call, callee in body.direct_calls() if callee == symbol):
                text = body.constant_of(call.arguments[index]) if call.arguments else None
                if type(text) is ir.StringAddress and len(call.arguments) > index + 1:
                    is_fit = b"%" in text.data and not _problem(program, body, call, index)
                    fitting, other = fitting + is_fit, other + (not is_fit)
        least = _LEAST_FITTING if _PRINTS.isdisjoint(words_of(known.name).split()) else 1
        if fitting >= least * max(other, 1):
            found[symbol] = index
    return found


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
