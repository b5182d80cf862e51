"""Short runs of code that end in a transfer. Capstone finds them; P-Code says what they do."""

import re
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, final

import capstone

from fold.frontends.binary import pcode
from fold.frontends.binary.architectures import Architecture
from fold.frontends.binary.encodings import ENCODINGS, Encoding
from fold.frontends.binary.frames import FrameUse, Layout
from fold.frontends.binary.image import Image
from fold.frontends.binary.lifted import STACK_CELLS, Convention
from fold.frontends.binary.operations import SYSTEM_CALLS, compute
from fold.frontends.binary.pcode import Decoder, Instruction
from fold.frontends.binary.storage import Storage
from fold.frontends.binary.values import Value

_LEAVES: Final = re.compile(
    r"(?:bnd |notrack |repz )?(?:l?jmp|l?call|i?ret[fdq]*|int3?|b|blr?|br|bx|blx)"
)
_CALLS: Final = ("call", "bl", "jal", "jalr")


class Effect(NamedTuple):
    """A source is the name of a register, an offset on the stack, or None for anything else."""

    kind: str
    changes: tuple[tuple[str, str | int | None], ...] = ()
    stack_move: int | None = None
    continues_at: str | int | None = None
    is_clean: bool = False  # it always runs to its end, and touches no memory but the stack


class Gadget(NamedTuple):
    address: int  # as the file has it
    text: str
    ending: str
    effect: Effect


def find_gadgets(image: Image, architecture: Architecture, depth: int) -> Iterator[Gadget]:
    """Each that starts less than `depth` bytes (or aligned units) before its last instruction."""
    decoder = Decoder(image, architecture)
    for encoding in ENCODINGS[image.machine]:
        disassembler = capstone.Cs(encoding.family, encoding.mode)
        meaning = _Meaning(decoder, encoding.registers.split())
        effects: dict[bytes, tuple[str, Effect] | None] = {}
        for address, code, ending in _windows(image, encoding, depth):
            if code not in effects:
                text = _text(
                    disassembler, code, address - image.slide, 1 + (image.machine == "mips")
                )
                effects[code] = (text, meaning.of(code, address + encoding.thumb)) if text else None
            known = effects[code]
            if known is not None:
                yield Gadget(address + encoding.thumb - image.slide, known[0], ending, known[1])


def _windows(image: Image, encoding: Encoding, depth: int) -> Iterator[tuple[int, bytes, str]]:
    step = encoding.alignment
    for segment in image.segments:
        seen: set[tuple[int, int]] = set()
        for ending, pattern in encoding.endings.items() if segment.is_executable else ():
            for found in re.finditer(b"(?=(%b))" % pattern, segment.data, re.S):
                last, end = found.span(1)
                for start in range(last, max(last - depth * step, -1), -step):
                    if (segment.start + start) % step == 0 and (start, end) not in seen:
                        seen.add((start, end))
                        yield segment.start + start, segment.data[start:end], ending


def _text(disassembler: Any, code: bytes, address: int, trailing: int) -> str:
    """Empty unless the bytes decode up to their end, and nothing before that leaves for good."""
    lines = list(disassembler.disasm_lite(code, address))
    if sum(size for _, size, _, _ in lines) != len(code):
        return ""
    if any(_LEAVES.fullmatch(mnemonic) for _, _, mnemonic, _ in lines[:-trailing]):
        return ""
    return " ; ".join(f"{mnemonic} {operands}".strip() for _, _, mnemonic, operands in lines)


def first_call(image: Image) -> Gadget | None:
    """A call instruction of the program itself, for a chain to end at."""
    encoding = ENCODINGS[image.machine][0]
    disassembler = capstone.Cs(encoding.family, encoding.mode)
    for start in sorted(image.functions):
        size = image.function_ends.get(start, start + 256) - start
        code = image.read(start, size) if start % encoding.alignment == 0 else b""
        for address, _, mnemonic, operands in disassembler.disasm_lite(code, start - image.slide):
            is_direct = operands.lstrip("#-").startswith("0x") or "rip" in operands
            if mnemonic in _CALLS and is_direct:
                return Gadget(address, f"{mnemonic} {operands}", "call", Effect("call"))
    return None


@final
class _Meaning:
    def __init__(self, decoder: Decoder, names: list[str]) -> None:
        self._decoder = decoder
        self._convention = Convention(decoder)
        self._names = {decoder.registers.cell(name): name.lower() for name in names}

    def of(self, code: bytes, address: int) -> Effect:
        run = self._decoder.translate(code, address)
        if any(_branches(instruction) for instruction in run[:-1]) or (
            run and any(name == "CBRANCH" for name, _, _ in run[-1].operations)
        ):
            return Effect("conditional")
        if sum(instruction.size for instruction in run) != len(code):
            return Effect("other")
        storage = Storage(self._decoder, self._convention, FrameUse(), Layout(), False)
        values, word = storage.values, storage.word
        storage.state = {cell: values.make("entry", word, (), cell) for cell in self._names}
        storage.state[self._convention.stack] = values.frame(0, word)
        target, is_described = None, True
        for name, output, inputs in (o for instruction in run for o in instruction.operations):
            if name == "CALLOTHER" and inputs[0].startswith(SYSTEM_CALLS):
                return Effect("system-call")
            if name in ("RETURN", "BRANCHIND", "CALLIND"):
                target = storage.read(inputs[0])
            elif name in ("SKIP", "REPEAT", "TRAP", "CALL"):
                return Effect("conditional" if name == "SKIP" else "other")
            else:
                is_described &= name != "CALLOTHER" or inputs[0] == "setISAMode"
                compute(storage, (name, output, inputs))
        # A far return also loads a segment register, which faults on most values.
        is_far = self._convention.link < 0 and (code[-1:] == b"\xcb" or code[-3:-2] == b"\xca")
        return self._summarize(storage, target, is_described and not is_far)

    def _source(self, value: Value | None) -> str | int | None:
        value = value and value.without_mode()
        if value is None or value.op != "entry":
            return None
        cell: int = value.detail
        return cell - STACK_CELLS if cell >= STACK_CELLS else self._names.get(cell)

    def _summarize(self, storage: Storage, target: Value | None, is_described: bool) -> Effect:
        state = storage.state
        changed = {
            name: state[cell]
            for cell, name in self._names.items()
            if state[cell].op != "entry" or state[cell].detail != cell
        }
        stack = state[self._convention.stack]
        accesses = {effect.op for effect in storage.effects}
        sources = {n: self._source(v) if v.op == "entry" else None for n, v in changed.items()}
        data = [s for name, s in sources.items() if name != self._names.get(self._convention.link)]
        kinds = (
            ("other", not is_described),
            ("stack-pivot", stack.op != "frame"),
            ("write-memory", "store" in accesses),
            ("read-memory", "load" in accesses),
            ("load-register", any(isinstance(source, int) for source in data)),
            ("move-register", any(isinstance(source, str) for source in data)),
            ("load-constant", bool(data) and all(v.op == "const" for v in changed.values())),
            ("arithmetic", bool(data)),
            ("transfer-only", True),
        )
        return Effect(
            next(kind for kind, holds in kinds if holds),
            tuple(sources.items()),
            stack.detail if stack.op == "frame" else None,
            self._source(target),
            is_described and not accesses and not storage.use.stores,
        )


def _branches(instruction: Instruction) -> bool:
    return any(name in pcode.TRANSFERS for name, _, _ in instruction.operations)
