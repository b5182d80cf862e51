"""Turns a solver's model into the bytes that a harness reads."""

import itertools
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec.structs import replace

from fold.confirm.formats import starters
from fold.confirm.model import ControlledValue, FindingConfirmationTask, Slot
from fold.confirm.predicates import ARGUMENTS, FAULT_MARK, STREAM
from fold.engine.symbolic import floats
from fold.engine.symbolic.solver import Solver

PATTERN_SIZE: Final = 64  # as in fold_runtime.h
LENGTH_SIZE: Final = 4
RANDOM_NUMBERS: Final = 4
UP_TO: Final = ".."  # between the keys of two pointers, it makes the key of their distance
# What the runtime looks for at a sink, bare and after closing a quote.
INJECTIONS: Final = (b"%F0LD", b";F0LD", b"../F0LD", b"';F0LD", b'";F0LD')

_FILLERS: Final = (b"A" * 300, b"9" * 40, b"\0" * 300, b"\xff" * 300, b"\n", b"1 1 1 1\n" * 4, b"")
_SCALARS: Final = ("number", "address", "real")
_LONGEST_STREAM: Final = 1 << 20
_LONGEST_WORD: Final = 48
_MOST_WORDS: Final = 400
_LONGEST_PADDING: Final = 4096
_MOST_SIGNATURES: Final = 8
_MOST_FLIPS: Final = 24
_MILLISECONDS_PER_FLIP: Final = 500
_BRANCH: Final = re.compile(r"\(assert t\d+\)")


def dictionary(words: list[bytes], most: int = _MOST_WORDS) -> bytes:
    """In libFuzzer's format."""
    usable = [word for word in dict.fromkeys(words) if 0 < len(word) <= _LONGEST_WORD]
    escaped = ["".join(f"\\x{byte:02x}" for byte in word) for word in usable[:most] or [b"0"]]
    return "".join(f'"{word}"\n' for word in escaped).encode()


def words_in(dictionary: bytes) -> list[bytes]:
    """Those that are spelt as Fold writes them."""
    spelt = re.findall(rb'^"((?:\\x[0-9a-f]{2})+)"', dictionary, re.MULTILINE)
    return [bytes.fromhex(word.replace(b"\\x", b"").decode()) for word in spelt]


def head_size(slots: list[Slot]) -> int:
    return max([1, *(slot.offset + slot.size for slot in slots)])


def encode(
    slots: list[Slot], values: list[ControlledValue], text: bytes | None = None, number: int = 0
) -> bytes:
    """`text` replaces every run of bytes, and `number` stands for what the model leaves open."""
    data = bytearray(head_size(slots))
    for slot in slots:
        key = ARGUMENTS if slot.key.startswith(f"{ARGUMENTS}[") else slot.key
        own = [value for value in values if value.slot == key]
        own = _distance(values, *key.split(UP_TO)) if UP_TO in key and not own else own
        if slot.kind == "stream" and key != STREAM:
            data += _sized_contents(key, values) if text is None else text
        elif slot.kind == "stream":
            data += (_text(own, b"\n") if text is None else text)[:_LONGEST_STREAM]
        elif slot.kind == "bytes":
            content = _contents(slot, own, values) if text is None else text
            data[slot.offset : slot.offset + slot.size] = _run(slot, content)
        else:
            bits = _number(slot, own, number) % (1 << 8 * slot.size)
            data[slot.offset : slot.offset + slot.size] = bits.to_bytes(slot.size, "little")
    return bytes(data)


def _run(slot: Slot, content: bytes) -> bytes:
    length = min(len(content), slot.most).to_bytes(LENGTH_SIZE, "little")
    return length + content[:PATTERN_SIZE].ljust(PATTERN_SIZE, b"A")


def _distance(values: list[ControlledValue], start: str, end: str) -> list[ControlledValue]:
    """The length of a buffer, if the model has the addresses of both its ends."""
    addresses = {it.slot: it.value for it in values if it.form == "address"}
    if start not in addresses or end not in addresses:
        return []
    return [ControlledValue("", "", max(addresses[end] - addresses[start], 0), "")]


def _number(slot: Slot, own: list[ControlledValue], otherwise: int) -> int:
    if slot.kind == "mask":
        return sum({1 << min(value.position, 31) for value in own if value.value})
    if slot.kind == "random":
        by_turn = {value.position: value.value % (1 << 32) for value in own}
        return sum(
            by_turn.get(iteration, otherwise) << 32 * iteration
            for iteration in range(RANDOM_NUMBERS)
        )
    known = next((value.value for value in own if value.form in _SCALARS), None)
    if slot.kind == "null":
        return int(known == 0)
    if slot.kind == "real":
        real = otherwise if known is None else floats.value_of(known)
        return int.from_bytes(struct.pack("<d", real), "little")
    if slot.choices:
        return slot.choices.index(known) if known in slot.choices else 0
    return otherwise if known is None else min(known, slot.most) if slot.most else known


def _contents(slot: Slot, own: list[ControlledValue], values: list[ControlledValue]) -> bytes:
    content = bytearray(_text([value for value in own if value.form not in _SCALARS], b""))
    for value in values:
        base, _, offset = value.slot.rpartition("@")
        if base and base == slot.key and 0 <= int(offset) < PATTERN_SIZE:
            start, size = int(offset), value.size
            content = content.ljust(start, b"A")
            content[start : start + size] = _little_endian(value)
    return bytes(content)


def buffer_contents(key: str, values: list[ControlledValue]) -> bytes:
    """What the model puts behind a parameter, as long as the number after that one says."""
    own = [value for value in values if value.slot == key]
    cells = [value for value in values if value.slot.rpartition("@")[0] == key]
    if not cells and all(value.form != "length" for value in own):
        return b""
    return _sized_contents(key, values)


def _sized_contents(key: str, values: list[ControlledValue]) -> bytes:
    own = [value for value in values if value.slot == key]
    content = _contents(Slot(key, "bytes", 0, 0), own, values)
    lengths = [it.value for it in values if it.slot == str(int(key) + 1) and it.form == "number"]
    lengths += [it.value for it in _distance(values, key, str(int(key) + 1))]
    length = min(lengths[0], _LONGEST_STREAM) if lengths and lengths[0] > 0 else len(content)
    return content[:length].ljust(length, b"A")


def _little_endian(value: ControlledValue) -> bytes:
    return (value.value % (1 << 8 * value.size)).to_bytes(value.size, "little")


def _text(values: list[ControlledValue], line_end: bytes) -> bytes:
    """What each call has to read, one after the other."""
    if not values:
        return b"AAAAAAAA" + line_end
    parts = []
    in_order = sorted(values, key=lambda value: value.position)
    for _, group in itertools.groupby(in_order, key=lambda value: value.position):
        forms: dict[str, list[ControlledValue]] = {}
        for value in group:
            forms.setdefault(value.form, []).append(value)
        length = min(forms["length"][0].value, _LONGEST_STREAM) if "length" in forms else None
        if "character" in forms:
            if forms["character"][0].value < 0:
                break
            parts.append(bytes([forms["character"][0].value]))
        elif "decimal" in forms:
            parts.append(b" ".join(b"%d" % value.value for value in forms["decimal"]) + line_end)
        elif "binary" in forms:
            pattern = b"".join(map(_little_endian, forms["binary"]))
            parts.append((pattern * (length or PATTERN_SIZE))[: length or PATTERN_SIZE])
        else:
            start = bytes(value.value % 256 for value in forms.get("byte", ()))
            parts.append(start.ljust(8 if length is None else length, b"A") + line_end)
    return b"".join(parts)


def first_seeds(task: FindingConfirmationTask, words: Sequence[bytes] = ()) -> list[bytes]:
    """The solver's model, then the same with inputs that often matter."""
    assert task.harness is not None
    slots, values = task.harness.slots, task.controlled_values
    texts = INJECTIONS if task.hazard == "taint-sink" else _FILLERS
    seeds = [encode(slots, values), encode(slots, values, number=1)]
    for variant in (values, *_with_signatures(values, words)):
        seeds += [encode(slots, variant), encode(slots, _with_zeros(variant))]
    if any(slot.kind == "stream" for slot in slots):  # the model skips what loops have read
        seeds.append(seeds[0] + seeds[0][-1:] * _LONGEST_PADDING)
    seeds += [encode(slots, values, text) for text in texts]
    lengths = {slot.key for slot in slots if slot.kind == "number" and slot.most}
    for text in texts if lengths else ():  # each buffer is as long as the text
        own = [ControlledValue("", "", len(text), key) for key in sorted(lengths)]
        seeds.append(encode(slots, own + values, text))
    for slot in (slot for slot in slots if slot.kind == "mask"):
        others = [value for value in values if value.slot != slot.key]
        for iteration in range(8):
            failure = ControlledValue("", "", 1, slot.key, "failure", iteration)
            seeds.append(encode(slots, [*others, failure], number=1))
    return list(dict.fromkeys(seeds))


def _with_zeros(values: list[ControlledValue]) -> list[ControlledValue]:
    """A read's values are repeated to fill it, which may cause another fault first."""
    last = max(
        (it for it in values if it.form == "binary"), key=lambda it: it.position, default=None
    )
    return values + ([replace(last, value=0, size=_LONGEST_PADDING)] if last else [])


def _with_signatures(
    values: list[ControlledValue], words: Sequence[bytes]
) -> Iterator[list[ControlledValue]]:
    """The solver does not see what `memcmp` wants, so each word that fits is tried first."""
    first = [it for it in values if (it.slot, it.position) == (STREAM, 0)]
    lengths = [it for it in first if it.form == "length"]
    others = [it for it in values if it not in first]
    for word in [it for it in words if lengths and len(it) == lengths[0].value][:_MOST_SIGNATURES]:
        number = int.from_bytes(word, "little")
        yield [lengths[0], ControlledValue("", "", number, STREAM, "binary", 0, len(word)), *others]


def nearby_seeds(task: FindingConfirmationTask, words: Sequence[bytes]) -> Iterator[bytes]:
    """The model with one field a few steps off. It may count on a state that no harness makes."""
    assert task.harness is not None
    values = task.controlled_values
    for field in [it for it in values if it.form == "binary"][:_MOST_FLIPS]:
        for step in (-8, -4, -2, -1, 1, 2, 4, 8):
            moved = [replace(it, value=it.value + step) if it is field else it for it in values]
            for variant in (moved, *_with_signatures(moved, words)):
                # The field may be the size of the next read, which then needs more bytes.
                yield encode(task.harness.slots, _with_zeros(variant)) + bytes(PATTERN_SIZE)


def worded_seeds(task: FindingConfirmationTask, words: Sequence[bytes]) -> Iterator[bytes]:
    """The model with one of its strings replaced by one of the code's, the nearest first."""
    assert task.harness is not None
    slots, values = task.harness.slots, task.controlled_values
    model, keys = encode(slots, values), {it.slot.rpartition("@")[0] for it in values}
    for slot in [it for it in slots if it.kind == "bytes" and it.key and it.key in keys]:
        for word in words[:_MOST_FLIPS]:
            yield model[: slot.offset] + _run(slot, word) + model[slot.offset + slot.size :]


def file_seeds(task: FindingConfirmationTask) -> list[bytes]:
    """The model's fields, each time with a small file of a common kind as the stream."""
    assert task.harness is not None
    slots = task.harness.slots
    head = encode(slots, task.controlled_values)[: head_size(slots)]
    return [head + it for it in starters()] if any(it.kind == "stream" for it in slots) else []


def flipped_seeds(task: FindingConfirmationTask, words: Sequence[bytes] = ()) -> Iterator[bytes]:
    """For each condition of the path, the last first: an input that takes it the other way."""
    assert task.harness is not None
    way, _, fault = task.path_predicate.partition(FAULT_MARK)
    fault = fault.replace("(check-sat)", "")
    lines = [line for line in way.splitlines() if not line.startswith("(set-logic")]
    branches = [index for index, line in enumerate(lines) if _BRANCH.fullmatch(line)]
    names = [value.symbol for value in task.controlled_values if value.symbol]
    solver = Solver(_MILLISECONDS_PER_FLIP)
    try:
        for flipped in branches[: -_MOST_FLIPS - 1 : -1] if names else ():
            kept = [line for at, line in enumerate(lines) if at < flipped or at not in branches]
            script = "\n".join([*kept, f"(assert (not {lines[flipped][8:-1]}))"])
            model = solver.solve_text(script + fault, names) or solver.solve_text(script, names)
            if model:
                values = [
                    replace(value, value=model.get(value.symbol, value.value))
                    for value in task.controlled_values
                ]
                for variant in (values, *_with_signatures(values, words)):
                    yield encode(task.harness.slots, variant)
    finally:
        solver.close()
