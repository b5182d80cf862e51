"""Proposes inputs that reach an instruction with its fault: with_triton.py QUESTION ANSWERS.

An input is a row of bytes: the number of arguments, three arguments, the value of every
environment variable, and standard input. A library function without a method here returns 0.
"""

import importlib
import json
import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

_STRING, _STRINGS, _STDIN = 12, 4, 48
_STDIN_START = 1 + _STRINGS * _STRING
_BASE, _IMPORTS, _HEAP, _TEXTS, _STACK = (number << 28 for number in (1, 2, 3, 4, 7))
_MOST_STEPS, _MOST_PROPOSALS = 200_000, 4
_MARKERS = (b";F0LD", b"%F0LD", b"../F0LD")
_ENDS = ("exit", "_exit", "abort", "__stack_chk_fail", "__assert_fail")


class Emulation:
    def __init__(self, question: dict[str, Any], data: bytes) -> None:
        self.triton = triton = importlib.import_module("triton")
        self.question, self.data = question, data
        self.context = context = triton.TritonContext(triton.ARCH.X86_64)
        context.setMode(triton.MODE.ONLY_ON_SYMBOLIZED, True)
        self.ast, self.registers = context.getAstContext(), context.registers
        self.base = _BASE * (question["segments"][0][0] == 0)
        self.imports: dict[int, str] = {}
        self.names: list[str] = []
        self.heap, self.position = _HEAP, _STDIN_START
        with open(question["binary"], "rb") as file:
            image = file.read()
        for address, offset, size in question["segments"]:
            context.setConcreteMemoryAreaValue(self.base + address, image[offset : offset + size])
        for address, name, addend in question["relocations"]:
            value = _IMPORTS + 16 * len(self.imports) if name else self.base + addend
            self.imports.update({value: name} if name else {})
            self.store(self.base + address, 8, value)
        context.setConcreteMemoryAreaValue(_TEXTS, data)
        self.variables = [
            context.symbolizeMemory(self.cell(_TEXTS + at)) for at in range(len(data))
        ]
        context.setConcreteRegisterValue(self.registers.rsp, _STACK)

    def cell(self, address: int, size: int = 1) -> Any:
        return self.triton.MemoryAccess(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        self.context.setConcreteMemoryValue(self.cell(address, size), value % (1 << 8 * size))

    def byte(self, address: int) -> Any:
        return self.context.getMemoryAst(self.cell(address))

    def assign(self, place: Any, value: Any) -> None:
        expression = self.context.newSymbolicExpression(value)
        if isinstance(place, int):
            self.context.assignSymbolicExpressionToMemory(expression, self.cell(place))
        else:
            self.context.assignSymbolicExpressionToRegister(expression, place)

    def decide(self, condition: Any) -> bool:
        """A branch inside a library function."""
        holds = bool(condition.evaluate())
        if condition.isSymbolized():
            self.context.pushPathConstraint(condition if holds else self.ast.lnot(condition))
        return holds

    def memcpy(self, target: int, source: int, size: int) -> int:
        for index in range(min(size, 4096)):
            self.assign(target + index, self.byte(source + index))
        return target

    def strlen(self, text: int, *_rest: int) -> int:
        return next(at for at in range(1 << 16) if self.decide(self.byte(text + at) == 0))

    def strcpy(self, target: int, source: int, *_rest: int) -> int:
        return self.memcpy(target, source, self.strlen(source) + 1)

    def strcat(self, target: int, source: int, *_rest: int) -> int:
        self.strcpy(target + self.strlen(target), source)
        return target

    def strcmp(self, first: int, second: int, *_rest: int) -> int:
        return self.strncmp(first, second, 1 << 16)

    def strncmp(self, first: int, second: int, most: int) -> int:
        for at in range(most):
            if not self.decide(self.byte(first + at) == self.byte(second + at)):
                return int(self.byte(first + at).evaluate() - self.byte(second + at).evaluate())
            if not self.byte(first + at).evaluate():
                break
        return 0

    def atoi(self, text: int, *_rest: int) -> Any:
        value = self.ast.bv(0, 64)
        for at in range(_STRING):
            digit = self.byte(text + at) - ord("0")
            if not self.decide(self.ast.bvule(digit, self.ast.bv(9, 8))):
                break
            value = value * 10 + self.ast.zx(56, digit)
        return value

    def malloc(self, size: int, *_rest: int) -> int:
        self.heap += min(size, 1 << 20) + 64 & ~15
        return self.heap - (min(size, 1 << 20) + 64 & ~15)

    def calloc(self, count: int, size: int, *_rest: int) -> int:
        return self.malloc(count * size)

    def string(self, index: int) -> int:
        return self.memcpy(self.malloc(_STRING + 1), _TEXTS + 1 + index * _STRING, _STRING)

    def getenv(self, name: int, *_rest: int) -> int:
        self.names.append(self.context.getConcreteMemoryAreaValue(name, self.strlen(name)).decode())
        return self.string(_STRINGS - 1)

    def read(self, _descriptor: int, target: int, size: int) -> int:
        size = min(size, len(self.data) - self.position)
        self.memcpy(target, _TEXTS + self.position, size)
        self.position += size
        return size

    def fread(self, target: int, size: int, count: int) -> int:
        return self.read(0, target, size * count) // max(size, 1)

    def getchar(self, *_rest: int) -> Any:
        self.position += 1
        is_left = self.position <= len(self.data)
        return self.ast.zx(56, self.byte(_TEXTS + self.position - 1)) if is_left else -1

    def fgets(self, target: int, room: int, *_rest: int) -> int:
        count = 0
        while count < room % (1 << 32) - 1 and self.read(0, target + count, 1):
            count += 1
            if self.decide(self.byte(target + count - 1) == ord("\n")):
                break
        self.store(target + count, 1, 0)
        return target if count else 0

    def _enter_main(self, main: int) -> int:
        count = next(
            (n for n in range(_STRINGS - 1) if self.decide(self.byte(_TEXTS) == n)), _STRINGS - 1
        )
        vector = self.malloc(8 * (count + 2))
        for index, text in enumerate([self.malloc(1), *map(self.string, range(count))]):
            self.store(vector + 8 * index, 8, text)
        self.store(self.context.getConcreteRegisterValue(self.registers.rsp), 8, 0)
        self.context.setConcreteRegisterValue(self.registers.rdi, count + 1)
        self.context.setConcreteRegisterValue(self.registers.rsi, vector)
        return main

    def _call(self, name: str) -> int:
        """Where execution goes on."""
        context, registers = self.context, self.registers
        arguments = [
            context.getConcreteRegisterValue(r)
            for r in (registers.rdi, registers.rsi, registers.rdx)
        ]
        if name == "__libc_start_main":
            return self._enter_main(arguments[0])
        method = _LIBRARY.get(name)
        result = getattr(self, method)(*arguments) if method else 0
        self.assign(
            registers.rax,
            self.ast.bv(result % (1 << 64), 64) if isinstance(result, int) else result,
        )
        top = context.getConcreteRegisterValue(registers.rsp)
        context.setConcreteRegisterValue(registers.rsp, top + 8)
        return 0 if name in _ENDS else int(context.getConcreteMemoryValue(self.cell(top, 8)))

    def _faults(self, instruction: Any) -> Iterator[Any]:
        context, ast, hazard = self.context, self.ast, self.question["hazard"]
        names = ("rdi", "rsi", "rdx", "rcx")
        arguments = [context.getRegisterAst(getattr(self.registers, name)) for name in names]
        operands = instruction.getOperands()
        cells = [part for part in operands if part.getType() == self.triton.OPERAND.MEM]

        def value(register: Any) -> Any:
            return (
                context.getRegisterAst(register)
                if context.isRegisterValid(register)
                else ast.bv(0, 64)
            )

        addresses = [
            value(cell.getBaseRegister())
            + value(cell.getIndexRegister()) * cell.getScale().getValue()
            + cell.getDisplacement().getValue()
            for cell in cells
        ]
        if hazard == "div-by-zero":
            cell = self.cell(addresses[0].evaluate(), cells[0].getSize()) if cells else None
            yield (context.getMemoryAst(cell) if cell else value(operands[-1])) == 0
        elif hazard == "null-deref":
            yield from (ast.bvult(a, ast.bv(4096, 64)) for a in addresses or arguments[:2])
        elif hazard == "oob" and addresses:
            for far in (1 << 30, 1 << 24, 1 << 18):
                yield ast.bvugt(addresses[0] - addresses[0].evaluate() + far, ast.bv(2 * far, 64))
        elif hazard == "taint-sink":
            text = arguments[self.question["argument"]].evaluate()
            start = next(
                (at for at in range(text, text + 256) if self.byte(at).isSymbolized()), text
            )
            for marker in _MARKERS:
                yield ast.land([self.byte(start + at) == code for at, code in enumerate(marker)])
        else:
            yield ast.equal(ast.bvtrue(), ast.bvtrue())

    def _solved(self, conditions: list[Any]) -> bytes | None:
        always = self.ast.equal(self.ast.bvtrue(), self.ast.bvtrue())
        whole = self.ast.land([always, always, *conditions])
        if whole.evaluate():
            return self.data
        model = self.context.getModel(whole, timeout=2000)
        values = [
            model[v.getId()].getValue() if v.getId() in model else old
            for v, old in zip(self.variables, self.data, strict=True)
        ]
        return bytes(values) if model else None

    def _path(self) -> list[Any]:
        return [branch.getTakenPredicate() for branch in self.context.getPathConstraints()]

    def run(self) -> Iterator[bytes]:
        """It yields the inputs that should fail at the target."""
        address = self.base + self.question["start"]
        for _ in range(_MOST_STEPS):
            if address in self.imports:
                address = self._call(self.imports[address])
                continue
            if not self.context.isConcreteMemoryValueDefined(address, 1):
                return
            instruction = self.triton.Instruction(
                address, self.context.getConcreteMemoryAreaValue(address, 16)
            )
            if address == self.base + self.question["address"]:
                self.context.disassembly(instruction)
                solutions = (
                    self._solved([*self._path(), fault]) for fault in self._faults(instruction)
                )
                yield from filter(None, solutions)
            if self.context.processing(instruction) != self.triton.EXCEPTION.NO_FAULT:
                return
            address = self.context.getConcreteRegisterValue(self.registers.rip)

    def neighbours(self, decided: int) -> Iterator[tuple[bytes, int]]:
        """Per branch after those that an earlier input chose, an input that goes the other way."""
        path = self._path()
        for index in range(decided, len(path)):
            data = self._solved([*path[:index], self.ast.lnot(path[index])])
            if data:
                yield data, index + 1

    def proposal(self, data: bytes) -> dict[str, Any]:
        strings = [
            data[at : at + _STRING].partition(b"\0")[0].hex()
            for at in range(1, _STDIN_START, _STRING)
        ]
        return {
            "arguments": strings[: min(data[0], _STRINGS - 1)],
            "stdin": data[_STDIN_START:].hex(),
            "environment": dict.fromkeys(self.names, strings[-1]),
        }


_LIBRARY = {
    **{name: name for name in ("memcpy", "strlen", "strcpy", "strcat", "strcmp", "strncmp")},
    **{name: name for name in ("malloc", "calloc", "getenv", "read", "fread", "fgets")},
    **dict.fromkeys(("atoi", "atol", "strtol", "strtoul"), "atoi"),
    **dict.fromkeys(("getchar", "getc", "fgetc"), "getchar"),
    "memcmp": "strncmp",
    "memmove": "memcpy",
}


def main() -> None:
    with open(sys.argv[1]) as file:
        question = json.load(file)
    waiting = deque([(b"\1" + b"A" * (_STDIN_START + _STDIN - 1), 0)])
    deadline, proposals = time.monotonic() + question["seconds"], 0
    with open(sys.argv[2], "a", buffering=1) as answers:
        while waiting and proposals < _MOST_PROPOSALS and time.monotonic() < deadline:
            data, decided = waiting.popleft()
            emulation = Emulation(question, data)
            for found in emulation.run():
                proposals += 1
                print(json.dumps(emulation.proposal(found)), file=answers)
            waiting.extend(emulation.neighbours(decided))


if __name__ == "__main__":
    main()
