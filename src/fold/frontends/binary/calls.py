"""Call sites: who is called, with which arguments, and what the call leaves in the registers."""

from collections.abc import Callable, Iterator
from typing import Final, final

from fold.frontends.binary.debug_info import Import
from fold.frontends.binary.frames import UNBOUNDED
from fold.frontends.binary.lifted import STACK_CELLS, Callee, Parameter, Signature
from fold.frontends.binary.operations import divide
from fold.frontends.binary.prototypes import (
    DIVISION_HELPERS,
    STACK_PROBES,
    Prototype,
    format_arguments,
    prototype_of,
)
from fold.frontends.binary.source_types import POINTER, VOID, Type
from fold.frontends.binary.storage import LAST_RESULT, Storage, is_stack_cell
from fold.frontends.binary.values import Value
from fold.ir import intrinsics
from fold.ir.types import scalar

EVERYTHING: Final = -3  # among the cells that a function clobbers
GUESS: Final = "?"
STRING: Final = "s"
SIZE: Final = "z"
_MOST_GUESSES: Final = 10
_ROOM_BELOW_ALLOCA: Final = 256  # for the arguments that later calls push
_PAGE: Final = 4096
_TAKES_BYTES: Final = ("str", "stp", "mem", "wcs", "wmem", "gets", "fgets", "sprintf", "vsprintf")

Resolver = Callable[[int], Signature | None]


@final
class CallSites:
    """`scratch` holds the cells that the function mentions and a callee need not keep."""

    def __init__(
        self,
        storage: Storage,
        signature_of: Resolver,
        imports: dict[str, Import],
        scratch: set[int],
    ) -> None:
        self.storage = storage
        self.values = storage.values
        self.convention = storage.convention
        self.word = storage.word
        self.clobbered: set[int] = set()
        self._signature_of = signature_of
        self._imports = imports
        self._scratch = scratch

    def resolve(self, target: Value) -> tuple[str | int, Signature | None]:
        """Only a call site's own operand names a callee; anything less certain gives no name."""
        if target.op == "import":
            return target.detail, None
        if target.op != "const" or not self.storage.image.is_code(target.detail):
            return "", None
        signature = self._signature_of(target.detail)
        if signature is None or not signature.stands_for:
            return target.detail, signature
        symbol = signature.stands_for
        return symbol, self._signature_of(symbol) if isinstance(symbol, int) else None

    def call(self, target: Value, after: int) -> bool:
        """With the stack as the callee finds it. False if it does not return."""
        storage, convention = self.storage, self.convention
        symbol, signature = self.resolve(target)
        prototype = prototype_of(symbol) if isinstance(symbol, str) else None
        stack = storage.get(convention.stack)
        returns, popped = True, 0 if convention.link >= 0 else self.word
        if symbol in STACK_PROBES:
            pass
        elif symbol in DIVISION_HELPERS:
            self._divide(DIVISION_HELPERS[str(symbol)])
        elif prototype is not None:
            self._call_library(str(symbol), prototype)
            returns = prototype.result != "!"
        elif isinstance(symbol, str) and (declared := self._plain_import(symbol)):
            self._call_declared(symbol, declared.type)
            returns = declared.returns
        elif signature is None:
            self._call_unknown(symbol, target)
        elif signature.return_address_in >= 0:
            storage.set(signature.return_address_in, self.values.const(after, self.word))
        else:
            arguments = [
                self._argument(p.cell, scalar(p.type).size)
                if p.is_used
                else self.values.const(0, self.word)
                for p in signature.parameters
            ]
            callee = Callee(symbol, signature.result, signature.parameters, signature.gives_pointer)
            self._finish(callee, arguments, signature.clobbers)
            returns, popped = signature.returns, popped + signature.pops
        storage.set(convention.stack, self.values.add(stack, self.values.const(popped, self.word)))
        return returns

    def _stack_address(self, cell: int) -> Value:
        stack = self.storage.get(self.convention.stack)
        return self.values.add(stack, self.values.const(cell - STACK_CELLS, self.word))

    def _argument(self, cell: int, size: int) -> Value:
        storage = self.storage
        if not is_stack_cell(cell):
            return self.values.extend("zext", storage.get(cell), size)
        was_reloading = storage.use.reloads_at_once
        value = storage.load(self._stack_address(cell), size)
        storage.use.reloads_at_once = was_reloading
        return value

    def _cells(self, use_registers: bool = True) -> Iterator[int]:
        yield from self.convention.arguments if use_registers else ()
        first = self.convention.first_stack_cell
        yield from range(first, first + 4096, self.word)

    def _guesses(self, cells: Iterator[int]) -> list[Value]:
        """Every register that may hold an argument, and the stack slots that were just set."""
        storage = self.storage
        found: list[Value] = []
        for cell in cells:
            size = self.word
            if is_stack_cell(cell):
                address = self._stack_address(cell)
                sizes = [s for s in (size, 4) if (address.detail, s) in storage.fresh_stores]
                if address.op != "frame" or not sizes or len(found) >= _MOST_GUESSES:
                    break
                size = sizes[0]
            elif storage.anchors and cell in storage.spilled and cell not in storage.state:
                break  # only an optimizer hands a parameter on where it lies
            found.append(self._argument(cell, size))
        return found

    def _call_unknown(self, symbol: str | int, target: Value) -> None:
        arguments = self._guesses(self._cells())
        parameters = [Parameter(0, GUESS, False, UNBOUNDED)] * len(arguments)
        if not symbol:
            arguments.insert(0, target)
            parameters.insert(0, Parameter(0, self._type("p"), True, 0))
        name = symbol if isinstance(symbol, str) else ""
        self._finish(Callee(symbol, GUESS, tuple(parameters), False, name), arguments)

    def _plain_import(self, symbol: str) -> Import | None:
        """If DWARF has its prototype, and each argument and the result take one integer's place."""
        found = self._imports.get(symbol)
        if found is None:
            return None
        types = [it.type for it in found.type.members]
        types += [found.type.target] if found.type.target.kind != VOID else []
        return found if all(it.is_word and it.size <= self.word for it in types) else None

    def _call_declared(self, symbol: str, function: Type) -> None:
        cells, arguments, parameters = self._cells(), [], []
        for _, _, type_ in function.members:
            arguments.append(self._argument(next(cells), type_.size))
            is_text = type_.is_read_only and type_.target.scalar == "i8"
            is_pointer, scalar_ = type_.kind == POINTER, STRING if is_text else type_.scalar
            parameters.append(Parameter(0, scalar_, is_pointer, UNBOUNDED))
        if function.is_open:
            on_stack = self.storage.architecture.variadics_on_stack
            rest = self._guesses(self._cells(use_registers=False) if on_stack else cells)
            arguments += rest
            parameters += [Parameter(0, GUESS, False, UNBOUNDED)] * len(rest)
        result = function.target
        callee = Callee(symbol, result.scalar, tuple(parameters), result.kind == POINTER, symbol)
        self._finish(callee, arguments)

    def _type(self, letter: str) -> str:
        bits = 8 * self.word
        long_bits = 8 * self.storage.architecture.long_size or bits
        numbers = {"i": "i32", "u": "u32", "l": f"i{long_bits}", "q": "i64", "v": "", "!": ""}
        return numbers.get(letter, f"u{bits}" if letter in "z#" else f"p{bits}")

    def _call_library(self, symbol: str, prototype: Prototype) -> None:
        cells = self._cells()
        letters, arguments, room = "", [], None
        for letter in prototype.parameters.rstrip("."):
            value = self._argument(next(cells), scalar(self._type(letter)).size)
            if letter == "#":
                room = value
            elif letter != "-":
                letters += letter
                arguments.append(value)
        if prototype.parameters[-1:] in ("f", "g", "."):
            if self.storage.architecture.variadics_on_stack:
                cells = self._cells(use_registers=False)
            letters += self._variadic(prototype.parameters[-1], cells, arguments)
        name = prototype.name
        if room is not None and not room.is_number(-1):
            name, letters = self._fortify(name, letters, arguments, room)
        self._emit(Prototype(name, prototype.result, letters), arguments, symbol)

    def _variadic(self, kind: str, cells: Iterator[int], arguments: list[Value]) -> str:
        last = arguments[-1]
        template = self.storage.image.literal(last.detail) if last.op == "const" else None
        if template is None or kind == ".":
            guesses = self._guesses(cells)
            arguments += guesses
            is_text = [kind == "." and guess.op == "const" and guess.detail for guess in guesses]
            return "".join(STRING if text else GUESS for text in is_text)
        table = self.storage.architecture
        has_own_registers = table.float_arguments and not (
            table.shares_positions or table.variadics_on_stack
        )
        letters = format_arguments(template, kind == "g")[:64]
        for letter in letters:
            if letter == "d" or (letter == "q" and self.word == 4):
                for _ in range(0 if has_own_registers else 8 // self.word):
                    next(cells)
                arguments.append(self.values.undefined(8))
            else:
                arguments.append(self._argument(next(cells), scalar(self._type(letter)).size))
        return letters.replace("d", "q")

    def _fortify(
        self, name: str, letters: str, arguments: list[Value], room: Value
    ) -> tuple[str, str]:
        """A `_chk` function ends the program where the plain one would overflow."""
        values = self.values
        if name in ("sprintf", "vsprintf"):
            arguments.insert(1, room)
            return name.replace("sp", "snp"), f"pz{letters[1:]}"
        if name in ("strcpy", "stpcpy", "strcat", "strncat"):
            needed = values.const(1, self.word)
            for string in arguments[("cat" not in name) : 2]:
                length = self._record(Prototype("strlen", SIZE, STRING), [string], "")
                needed = values.add(needed, length)
        else:
            needed = values.const(1, self.word)
            for letter, argument in zip(letters, arguments, strict=True):
                if letter == SIZE or (letter == "i" and name.startswith("fgets")):
                    needed = values.multiply(needed, values.extend("zext", argument, self.word))
        if name != "strncat":
            self.storage.effect("assume", 0, (values.negate(values.less("ult", room, needed)),))
            return name, letters
        arguments[2] = room
        return "strlcat", letters

    def _describe(self, prototype: Prototype, arguments: list[Value], symbol: str) -> Callee:
        name, result, letters = prototype
        sizes = [a for letter, a in zip(letters, arguments, strict=True) if letter == SIZE]
        reach = 1 if sizes or name.startswith(_TAKES_BYTES) or "scanf" in name else UNBOUNDED
        for size in sizes:
            reach *= size.detail if size.op == "const" else 1
        parameters = []
        for letter in letters:
            if letter in "sfg":
                parameters.append(Parameter(0, STRING, True, 1))
            elif letter in (GUESS, SIZE):
                parameters.append(Parameter(0, letter, False, 1))
            else:
                parameters.append(Parameter(0, self._type(letter), letter in "pc", reach))
        return Callee(name, self._type(result), tuple(parameters), result == "p", symbol)

    def _record(self, prototype: Prototype, arguments: list[Value], symbol: str) -> Value:
        """A call that the processor's registers know nothing of."""
        callee = self._describe(prototype, arguments, symbol)
        return self.storage.effect("call", self.word, tuple(arguments), callee)

    def _emit(self, prototype: Prototype, arguments: list[Value], symbol: str) -> None:
        self._finish(self._describe(prototype, arguments, symbol), arguments)

    def _finish(
        self, callee: Callee, arguments: list[Value], clobbers: frozenset[int] | None = None
    ) -> None:
        storage, convention, values = self.storage, self.convention, self.values
        size = self.word if callee.result in (GUESS, "") else scalar(callee.result).size
        result = storage.effect("call", size, tuple(arguments), callee)
        storage.fresh_stores.clear()
        is_everything = clobbers is None or EVERYTHING in clobbers
        self.clobbered |= {EVERYTHING} if clobbers is None else clobbers
        for cell in self._scratch if is_everything else self._scratch.intersection(clobbers or ()):
            storage.state[cell] = values.undefined(storage.size_of(cell))
        storage.state[LAST_RESULT] = values.const(0, 1)
        if callee.result:
            cell = convention.float_result if callee.result[0] == "f" else convention.result
            is_signed = callee.result[0] == "i" and storage.image.machine == "riscv64"
            storage.set(cell, values.extend("sext" if is_signed else "zext", result, self.word))

    def _divide(self, is_signed: bool) -> None:
        storage, cells = self.storage, self._cells()
        operands = self._argument(next(cells), 4), self._argument(next(cells), 4)
        sign = "s" if is_signed else "u"
        storage.set(self.convention.result, divide(storage, f"{sign}div", *operands))
        if self.convention.second_result >= 0:
            storage.set(self.convention.second_result, divide(storage, f"{sign}rem", *operands))

    def allocate(self, size: Value) -> Value:
        """The stack pointer, after it was lowered by an amount that is not constant."""
        rest = size.arguments[0] if size.op == "zext" else size
        if rest.op == "and" and rest.arguments[1].is_number(_PAGE - 1):
            # A loop of probes has taken the whole pages. Their number is not followed.
            size = Value("unknown", self.word, (), "the size of a probed `alloca`")
        room = self.values.const(_ROOM_BELOW_ALLOCA, self.word)
        prototype = Prototype(intrinsics.VARIABLE_ARRAY, "p", "l")
        return self.values.add(self._record(prototype, [self.values.add(size, room)], ""), room)

    def repeat(self, function: str, width: int) -> None:
        """`rep movs` and `rep stos`."""
        storage, values, word = self.storage, self.values, self.word
        target, source, count, filler = (
            storage.registers.cell(name) for name in ("EDI", "ESI", "ECX", "EAX")
        )
        size = values.multiply(storage.get(count), values.const(width, word))
        pattern = values.extract(storage.get(filler), 0, width)
        if function == "memmove":
            operands = [storage.get(target), storage.get(source), size]
            self._record(Prototype(function, "p", "pcz"), operands, "")
            storage.set(source, values.add(storage.get(source), size))
        elif width == 1 or pattern.is_number(0) or pattern.is_number(-1):
            operands = [storage.get(target), values.extend("zext", pattern, 4), size]
            self._record(Prototype(function, "p", "piz"), operands, "")
        else:
            storage.effect("opaque", 0, (storage.get(target),), "a fill with a wide pattern")
        storage.set(target, values.add(storage.get(target), size))
        storage.set(count, values.const(0, word))
        storage.fresh_stores.clear()
