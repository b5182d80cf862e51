"""Which pointers and limits belong together, by how the code uses them and what it calls them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise, permutations
from typing import Final, final

from fold.engine.facts import names
from fold.engine.facts.evidence import BufferEvidence
from fold.engine.facts.values import (
    COMPUTED,
    CONSTANT,
    ELEMENT,
    MEMBER,
    MOVED,
    PARAMETER,
    ZERO_ONLY,
    Value,
    Values,
    parameter_slot,
    result_slot,
)
from fold.ir.cfg import closure
from fold.ir.facts import Limit
from fold.ir.program import Parameter

_MOST_LIMITS: Final = 3
_STRING_FUNCTIONS: Final = dict.fromkeys(
    ("strlen", "strchr", "strrchr", "strcmp", "strpbrk", "strstr", "strspn", "strcspn"), 0
) | {"strcpy": 1, "strcat": 1}


def limit_of(parameters: list[Parameter], index: int) -> int | None:
    """The parameter that says where the buffer behind parameter `index` ends."""
    if not parameters[index].element or (
        names.is_length(parameters[index].name) and parameters[index].element > 1
    ):
        return None
    own = parameters[index].name
    for other, it in enumerate(parameters):
        is_number = it.type[0] in "iu" and it.type != "u1" and names.is_length(it.name)
        is_others = any(
            len(each.name) > 2 and each.name in it.name and each.element and each.name not in own
            for each in parameters
        )
        # In `convert(samples, bytes, count)`, it may count the wider elements.
        is_others |= (
            index > 0 and parameters[index].element == 1 and _is_wider(parameters[index - 1])
        )
        if is_others or (parameters[index].element == 1 and not names.may_count_bytes(it.name)):
            is_number = False
        is_end = it.element == parameters[index].element and names.is_end(it.name)
        if other == index + 1 and (is_end if it.element else is_number):
            return other
        is_named_after = len(own) > 1 and it.name.startswith(own)
        if is_number and (is_named_after or (other == index - 1 and it.name == "argc")):
            return other
    return None


def _is_wider(parameter: Parameter) -> bool:
    return parameter.is_read_only and parameter.element in (2, 4)


def _is_same_amount(moved: Value, shrunk: Value) -> bool:
    """In bytes, which `++*argv, --*argc` is not."""
    step, less = moved.parts[1], shrunk.parts[1]
    is_fixed = step.kind == less.kind == CONSTANT
    return moved.number == 1 and (not is_fixed or step.number == abs(less.number))


@final
class Buffers:
    def __init__(self, seen: BufferEvidence) -> None:
        self._seen = seen

    def scan(self, values: Values) -> None:
        self._symbol = values.function.symbol
        bounds: dict[Value, list[Value]] = defaultdict(list)
        for step, left, right in values.comparisons:
            if step.type[0] == "p":
                self._pair_with_end(left, right, step.at)
            elif step.operator not in ("eq", "ne"):
                leaves = left.leaves + right.leaves
                for leaf in leaves:
                    bounds[leaf] += [it for it in leaves if it is not leaf and it.kind == MEMBER]
                for position, limit in ((left, right), (right, left)):
                    if position.is_scaled and limit.kind == MEMBER:
                        bounds[position].append(limit)
        for at, left, right in values.differences:
            self._pair_with_end(left, right, at)
        for move, moved in values.moves:
            base, index = moved.parts
            is_plain = len(index.leaves) == 1 and not index.is_scaled
            for leaf in () if move.count else index.leaves if is_plain else (index,):
                is_end = leaf is index and not move.accessed and not names.is_count(leaf.slot)
                for limit in [*bounds.get(leaf, ()), *([leaf] if is_end else [])]:
                    self._pair(base, limit, move.scale, move.at)
        for call in values.calls:
            for pointer, length in pairwise(call.arguments):
                if not names.is_count(length.slot) and call.name.startswith(("mem", "fwrite")):
                    self._pair(pointer, length, 1, call.step.at)
        self._pair_consumed(values)
        self._pair_named(values)
        self._pair_cursor(values)
        self._pair_indexed(values)
        self._follow_texts(values)
        self._follow_spans(values)

    def _follow_spans(self, values: Values) -> None:
        """Where a pointer parameter goes with its length, unchanged."""
        parameters = values.function.body.parameters
        for index, pointer in enumerate(values.parameters):
            other = limit_of(parameters, index)
            if other is None:
                continue
            length = values.parameters[other]
            for call in values.calls:
                if pointer in call.arguments and length in call.arguments:
                    target = parameter_slot(call.symbol, call.arguments.index(pointer))
                    self._seen.spans[target if call.has_body else ""].add(pointer.slot)
            counters = {left for _, left, right in values.comparisons if right is length}
            if any(it.parts[0] is pointer and it.parts[1] in counters for _, it in values.moves):
                self._seen.spans[""].add(pointer.slot)

    def spanned(self) -> set[str]:
        """The parameters of which all is used that the length beside them says."""
        return closure({""}, self._seen.spans) - {""}

    def _follow_texts(self, values: Values) -> None:
        moves = [(it.value, it.step.field) for it in values.writes]
        moves += [(value, result_slot(self._symbol)) for _, value in values.returns]
        for call in values.calls:
            if names.is_allocation(call.name) and "dup" not in call.name:
                self._seen.allocated.add(result_slot(call.symbol))
            if call.name in _STRING_FUNCTIONS:
                self._seen.texts.add(call.arguments[_STRING_FUNCTIONS[call.name]].base.slot)
            elif call.has_body:
                moves += [
                    (it, parameter_slot(call.symbol, at)) for at, it in enumerate(call.arguments)
                ]
        for value, target in moves:
            if target and value.type[:1] == "p" and value.base.slot:
                self._seen.passed[value.base.slot].add(target)
                self._seen.sources[target].add(value.base.slot)
        for value in values.loads:
            if value.kind == ELEMENT and value.bits == 8 and value.tests & ZERO_ONLY:
                self._seen.scanned.add(value.parts[0].base.slot)

    def terminated(self) -> set[str]:
        """The slots whose text has a terminator, which may lie at their limit.

        A parameter that is used as a C string says so of what it is given. Members and results
        are the same for all their users, and so pass it on.
        """
        sources = {slot: it - self._seen.allocated for slot, it in self._seen.sources.items()}
        texts = closure(self._seen.texts - {""} - self._seen.allocated, sources)
        stored = {slot for slot in texts if "#" not in slot or slot.endswith("#")}
        return (
            self._seen.texts
            | closure(stored, self._seen.passed)
            | {it for it in self._seen.scanned if "#" in it}
        )

    def _pair_consumed(self, values: Values) -> None:
        """As in `s->next += n; s->left -= n`."""
        changed = [it for it in values.writes if it.step.field]
        for first, second in pairwise(changed):
            for moves, shrinks in ((first, second), (second, first)):
                pointer, length = moves.value, shrinks.value
                is_moved = pointer.kind == MOVED and pointer.base.slot == moves.step.field
                is_less = length.kind == COMPUTED and length.parts[0].slot == shrinks.step.field
                if is_moved and is_less and names.is_remainder(shrinks.step.field):
                    self._pair(pointer.base, length.parts[0], pointer.number, moves.step.at)

    def _pair_cursor(self, values: Values) -> None:
        """As in `*next += n; *left -= n`, where both are parameters."""
        changed = [it for it in values.writes if it.address.kind == PARAMETER and not it.step.field]
        for first, second in pairwise(changed):
            for moves, shrinks in ((first, second), (second, first)):
                pointer, length = moves.value, shrinks.value
                is_moved = pointer.kind == MOVED and pointer.base.parts[:1] == (moves.address,)
                if is_moved and length.is_difference and _is_same_amount(pointer, length):
                    limit = Limit(
                        "", shrinks.address.number, length.type, 1, (self._symbol, moves.step.at)
                    )
                    self._seen.found[moves.address.slot][""] = [limit]

    def _pair_indexed(self, values: Values) -> None:
        """As in `at < stop && text[at]`, where the two parameters are no neighbours."""
        parameters = values.function.body.parameters
        below = {
            smaller: (larger, step.at)
            for step, smaller, larger in values.comparisons
            if step.operator == "lt" and larger.kind == PARAMETER and larger.type[0] in "iu"
        }
        for _, moved in values.moves if below else ():
            text, index = moved.parts
            if text.kind == PARAMETER and index.is_scaled:
                self._pair_records(parameters, moved, below)
            elif text.kind == PARAMETER and index in below:
                (limit, at), own = below[index], parameters[text.number]
                name = parameters[limit.number].name
                is_text = own.element == 1 and own.is_read_only
                is_limit = names.is_end(name) or names.is_length(name)
                if is_text and is_limit and limit_of(parameters, text.number) is None:
                    found = Limit(name, limit.number, limit.type, 1, (self._symbol, at))
                    self._seen.found[text.slot].setdefault(name, [found])

    def _pair_records(
        self, parameters: list[Parameter], moved: Value, below: Mapping[Value, tuple[Value, int]]
    ) -> None:
        """As in `i < n` and `pairs[2 * i + 1]`: the limit counts records of several elements."""
        buffer, index = moved.parts
        while index.operator == "add" and index.parts[1].kind == CONSTANT:
            index = index.parts[0]
        factors = index.parts if index.operator == "mul" else ()
        for counter, width in permutations(factors, 2):
            if counter in below and width.kind == CONSTANT and width.number > 1:
                limit, at = below[counter]
                if limit.number == limit_of(parameters, buffer.number):
                    name, scale = parameters[limit.number].name, width.number * moved.number
                    found = Limit(name, limit.number, limit.type, scale, (self._symbol, at))
                    self._seen.found[buffer.slot].setdefault(name, [found])

    def _pair_named(self, values: Values) -> None:
        """As in `if (packet->size < 4) return; packet->data[3]`."""
        tests = [
            (step.at, leaf)
            for step, left, right in values.comparisons
            if step.operator not in ("eq", "ne")
            for leaf in left.leaves + right.leaves
            if leaf.kind == MEMBER and names.is_length(leaf.slot)
        ]
        read = (it.parts[0].base for it in values.loads if it.kind == ELEMENT and it.bits == 8)
        for pointer in dict.fromkeys(read if tests else ()):
            for at, length in tests:
                if names.is_length_beside(length.slot, pointer.slot):
                    self._pair(pointer, length, 1, at)

    def _pair_with_end(self, one: Value, other: Value, at: int) -> None:
        for pointer, end in ((one, other), (other, one)):
            if (
                end.kind == MEMBER
                and names.is_end(end.slot)
                and not names.is_end(pointer.base.slot)
            ):
                self._pair(pointer.base, end, 0, at)

    def _pair(self, pointer: Value, limit: Value, scale: int, at: int) -> None:
        if pointer.kind != MEMBER or limit.kind != MEMBER or pointer.type[0] != "p":
            return
        is_limit = not scale or (limit.type[0] in "iu" and names.is_length(limit.slot))
        is_beside = pointer.slot.rpartition(".")[0] == limit.slot.rpartition(".")[0]
        if is_limit and is_beside and pointer.parts[0] is limit.parts[0]:
            name, distance = limit.slot.rpartition(".")[2], limit.number - pointer.number
            found = Limit(name, distance, limit.type, scale, (self._symbol, at))
            self._seen.found[pointer.slot].setdefault(limit.slot, []).append(found)

    def limits(self) -> dict[str, list[Limit]]:
        """The nearest in the struct come first."""
        return {
            member: sorted([it[0] for it in found.values()], key=_distance)[:_MOST_LIMITS]
            for member, found in self._seen.found.items()
            if not any(map(_is_generic, found.values()))
        }


def _distance(limit: Limit) -> int:
    return abs(limit.distance)


def _is_generic(pairings: list[Limit]) -> bool:
    """Whether the member holds elements of several sizes."""
    first = pairings[0].scale
    return any(it.scale != first and min(it.scale, first) > 1 for it in pairings)
