"""The members that hold a block of their own, which the destructor of their struct forgets."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from typing import final

from fold.engine.facts import names
from fold.engine.facts.evidence import Destructor, MemberEvidence, MemberStore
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


@final
class Members:
    def __init__(self, seen: MemberEvidence) -> None:
        self._seen = seen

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
        self._seen.shared.update(it.base.slot for it, _, _ in values.referenced)
        for step, _, value in values.writes:
            if step.field and step.type[0] == "p" and value.kind != CONSTANT:
                if value.kind != RESULT or stored[value] > 1:
                    self._seen.shared.add(step.field)
                member = OwnedMember(step.field, step.offset, (symbol, step.at))
                self._seen.stores[step.field].append(MemberStore(value.slot, member))
                self._note_uses(step.field, passed.get(value, []))
        for value in values.loads:
            if value.kind == MEMBER and value.type[0] == "p":
                self._note_uses(value.slot, passed.get(value, []))
        self._seen.shared.update(
            it.value.base.slot for it in values.writes if it.value.base.kind == MEMBER
        )
        if names.is_finalizer(values.function.name):
            self._note_destructor(values, passed)

    def _note_uses(self, member: str, uses: list[tuple[Invocation, int]]) -> None:
        for call, index in uses:
            self._seen.uses[member].add(parameter_slot(call.symbol, index))
            if names.ends_ownership(call.name) or (not call.has_body and names.may_keep(call.name)):
                self._seen.shared.add(member)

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
                self._seen.destructors.append(
                    Destructor(values.function.symbol, holder_uses, members, offsets)
                )

    def forgotten(
        self, making: Set[str], releasing: Set[str], storing: Set[str]
    ) -> dict[str, list[OwnedMember]]:
        """Per function that releases a struct and other blocks in it."""
        lost: dict[str, list[OwnedMember]] = defaultdict(list)
        for member, stores in self._seen.stores.items():
            uses = self._seen.uses[member]
            is_own = member not in self._seen.shared and all(it.maker in making for it in stores)
            if is_own and releasing.isdisjoint(uses) and storing.isdisjoint(uses):
                lost[member.rpartition(".")[0]].append(stores[0].member)
        found = {}
        for destructor in self._seen.destructors:
            members, holder_uses = destructor.member_uses, destructor.holder_uses
            released = [it for it, uses in members.items() if not releasing.isdisjoint(uses)]
            if released and (not holder_uses or not releasing.isdisjoint(holder_uses)):
                found[destructor.symbol] = [
                    it
                    for it in lost.get(released[0].rpartition(".")[0], ())
                    if it.offset not in destructor.offsets
                    and it.slot not in members
                    and not names.is_link(it.slot)
                ]
        return {symbol: members for symbol, members in found.items() if members}
