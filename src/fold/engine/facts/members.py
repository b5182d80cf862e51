"""The members that hold a block of their own, which the destructor of their struct forgets."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple, final

from fold.engine.facts import names
from fold.engine.facts.values import (
    CONSTANT,
    MEMBER,
    MOVED,
    PARAMETER,
    RESULT,
    Invocation,
    Value,
    Values,
    parameter_slot,
    stored_in,
)
from fold.ir.facts import OwnedMember


class _Store(NamedTuple):
    maker: str  # the slot of its result
    member: OwnedMember


class _Destructor(NamedTuple):
    symbol: str
    holder_uses: list[str]  # the parameters that it is passed to; none for a C++ destructor
    member_uses: dict[str, list[str]]
    offsets: set[int]  # of the members whose address it passes on


@final
class Members:
    def __init__(self) -> None:
        self._stores: dict[str, list[_Store]] = defaultdict(list)
        self._uses: dict[str, set[str]] = defaultdict(set)
        self._shared: set[str] = set()  # their block may be somewhere else too
        self._destructors: list[_Destructor] = []

    def scan(self, values: Values) -> None:
        symbol = values.function.symbol
        passed: dict[Value, list[tuple[Invocation, int]]] = defaultdict(list)
        for call in values.calls:
            for index, argument in enumerate(call.arguments):
                if argument.type[:1] == "p":
                    passed[argument].append((call, index))
        stored = Counter(stored_in(it.value.base) for it in values.writes)
        stored.update(stored_in(it.base) for _, it in values.returns)
        stored.update(stored_in(it.base) for it, _, _ in values.referenced)
        self._shared.update(it.base.slot for it, _, _ in values.referenced)
        for step, _, value in values.writes:
            if step.field and step.type[0] == "p" and value.kind != CONSTANT:
                if value.kind != RESULT or stored[value] > 1:
                    self._shared.add(step.field)
                member = OwnedMember(step.field, step.offset, (symbol, step.at))
                self._stores[step.field].append(_Store(value.slot, member))
                self._note_uses(step.field, passed.get(value, []))
        for value in values.loads:
            if value.kind == MEMBER and value.type[0] == "p":
                self._note_uses(value.slot, passed.get(value, []))
        self._shared.update(
            it.value.base.slot for it in values.writes if it.value.base.kind == MEMBER
        )
        if names.is_finalizer(values.function.name):
            self._note_destructor(values, passed)

    def _note_uses(self, member: str, uses: list[tuple[Invocation, int]]) -> None:
        for call, index in uses:
            self._uses[member].add(parameter_slot(call.symbol, index))
            if names.ends_ownership(call.name) or (not call.has_body and names.may_keep(call.name)):
                self._shared.add(member)

    def _note_destructor(
        self, values: Values, passed: Mapping[Value, list[tuple[Invocation, int]]]
    ) -> None:
        def slots(value: Value) -> list[str]:
            return [parameter_slot(call.symbol, at) for call, at in passed.get(value, ())]

        is_cxx = "~" in values.function.name
        for holder in values.parameters[:1] if is_cxx else values.parameters:
            members = {
                it.slot: slots(it)
                for it in values.loads
                if it.kind == MEMBER and it.parts[0] is holder
            }
            offsets = {
                it.parts[1].number * it.number
                for it in passed
                if it.kind == MOVED and it.parts[0].kind == PARAMETER
            }
            # A helper that is given the whole struct may release the rest.
            uses = [call for call, _ in passed.get(holder, ()) if call.name != "memset"]
            if members and (is_cxx or len(uses) == 1):
                holder_uses = [] if is_cxx else slots(holder)
                self._destructors.append(
                    _Destructor(values.function.symbol, holder_uses, members, offsets)
                )

    def forgotten(
        self, making: Set[str], releasing: Set[str], storing: Set[str]
    ) -> dict[str, list[OwnedMember]]:
        """Per function that releases a struct and other blocks in it."""
        lost: dict[str, list[OwnedMember]] = defaultdict(list)
        for member, stores in self._stores.items():
            uses = self._uses[member]
            is_own = member not in self._shared and all(it.maker in making for it in stores)
            if is_own and releasing.isdisjoint(uses) and storing.isdisjoint(uses):
                lost[member.rpartition(".")[0]].append(stores[0].member)
        found = {}
        for symbol, holder_uses, members, offsets in self._destructors:
            released = [it for it, uses in members.items() if not releasing.isdisjoint(uses)]
            if released and (not holder_uses or not releasing.isdisjoint(holder_uses)):
                found[symbol] = [
                    it
                    for it in lost.get(released[0].rpartition(".")[0], ())
                    if it.offset not in offsets
                    and it.slot not in members
                    and not names.is_link(it.slot)
                ]
        return {symbol: members for symbol, members in found.items() if members}
