"""Who makes, borrows and releases resources, also where a callee is too large or out of sight."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Final, final

from fold.engine.facts import names
from fold.engine.facts.evidence import MemberEvidence, OwnerEvidence, Resource, ResourceUse
from fold.engine.facts.members import Members
from fold.engine.facts.values import (
    COMPUTED,
    CONSTANT,
    LOCAL,
    MEMBER,
    OUTPUT,
    PARAMETER,
    RESULT,
    Invocation,
    Value,
    Values,
    parameter_slot,
    result_slot,
    stored_in,
)
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.cfg import Graph, closure, post_order
from fold.ir.facts import IN_PLACE, OwnedMember, Ownership, Place
from fold.ir.program import Body
from fold.model.text import words

_MEMORY: Final = words("malloc calloc realloc strdup strndup aligned_alloc") | {
    intrinsics.NEW,
    intrinsics.NEW_ARRAY,
    intrinsics.NEW_NOTHROW,
    intrinsics.NEW_ARRAY_NOTHROW,
}
_MAKERS: Final = _MEMORY | words("fopen fopen64 tmpfile opendir popen")
_OUTPUTS: Final = dict.fromkeys(("asprintf", "vasprintf", "posix_memalign", "getifaddrs"), 0) | {
    "scandir": 1,
    "getaddrinfo": 3,
}
_RELEASERS: Final = words("free fclose closedir pclose freeaddrinfo freeifaddrs") | {
    intrinsics.DELETE,
    intrinsics.DELETE_ARRAY,
}
_KEEPERS: Final = words(
    "realloc reallocarray putenv setbuf setvbuf freopen pthread_create pthread_setspecific"
)
_BORROWERS: Final = (
    "std::basic_string",
    "std::copy",
    "std::fill",
    "std::equal",
    "std::vector::assign",
)
_ATOMIC: Final = "std::atomic", "std::__atomic"
_KEPT_PER_RELEASE: Final = 3
_LOCAL: Final = "local"  # the slot of a struct that is filled in place
_DESTROYED: Final = "destroyed"  # the slot of a struct whose function is named as its end
_JUMPS: Final = words("longjmp _longjmp siglongjmp __longjmp_chk")


@final
class Owners:
    def __init__(self, seen: OwnerEvidence, members: MemberEvidence) -> None:
        self._seen = seen
        self._fields = Members(members)

    def scan(self, values: Values) -> None:
        symbol = values.function.symbol
        passed: dict[Value, list[tuple[Invocation, int]]] = defaultdict(list)
        for call in values.calls:
            self._describe(call)
            if call.declaration and call.declaration.no_return:
                self._seen.jumps[call.name if call.name in _JUMPS else call.symbol].add(symbol)
            for index, argument in enumerate(call.arguments):
                if argument.type[:1] == "p":
                    passed[argument.base].append((call, index))
                    if call.step.argument_types[index][0] != "p":  # as a number, it is not followed
                        self._seen.storing.add(parameter_slot(call.symbol, index))
        self._note_in_place(values)
        stored = Counter(it.value.base for it in values.writes if it.value.type[:1] == "p")
        stored.update(it.base for it in values.escaped if it.type[:1] == "p")
        # As in `items.push_back(item)`.
        stored.update(it.base for it, call, _ in values.referenced if "::" in call.name)
        originals = _originals(values)
        for copy, original in reversed(originals.items()):
            if stored[copy]:
                stored[original] += 1
            passed[original] += passed.get(copy, [])
        self._seen.keeping.update(it.slot for it, _, _ in values.referenced if it.kind == PARAMETER)
        for value, uses in passed.items():
            for call, index in uses if value.kind == PARAMETER else ():
                slot = parameter_slot(call.symbol, index)
                self._seen.callers[slot if call.arguments[index] is value else "+" + slot].add(
                    value.slot
                )
        self._seen.counting.update(
            address.base.slot
            for step, address, value in values.writes
            if value.kind == COMPUTED
            and value.parts[0].slot == step.field
            and value.parts[1].number == 1
        )
        for step, address, value in values.writes:
            if step.field and address.base.kind == PARAMETER and value.kind in (RESULT, OUTPUT):
                self._seen.filled[value.slot].add(address.base.slot)
        self._seen.storing.update(it.slot for it in stored if it.kind == PARAMETER)
        self._seen.returned.update(
            it.base.slot for _, it in values.returns if it.base.kind == PARAMETER
        )
        slots = {
            value: tuple(parameter_slot(c.symbol, i) for c, i in uses)
            for value, uses in passed.items()
        }
        self._fields.scan(values)
        self._note_gifts(values, stored, slots, originals)
        self._note_members(values, passed, slots)
        self._note_contents(values, passed, stored)
        results = [it for it in values.results if it.call and not it.call.step.is_discarded]
        made = [it for it in (*results, *values.outputs) if it.type[:1] == "p"]
        for value in made:
            if value.kind == RESULT:
                (self._seen.tested if value.tests else self._seen.untested)[value.slot] += 1
        handed_on = {*stored, *(it.base for _, it in values.returns)}
        found = [
            _resource(values.function.body, it, passed.get(it, []), it in handed_on) for it in made
        ]
        for value in made:
            self._seen.dropped[value.slot] += value not in handed_on
        found += _finalized_locals(values, stored, passed)
        if found:
            self._seen.resources[symbol] = found
            self._seen.arguments[symbol] = [
                (call.step.dest, index, parameter_slot(call.symbol, index), it.base.kind == LOCAL)
                for call in values.calls
                for index, it in enumerate(call.arguments)
                if call.step.argument_types[index][0] == "p"
            ]

    def _note_in_place(self, values: Values) -> None:
        """As in `key_free(&local)`, or in `key_free(key); free(key);`."""
        releases = [it for it in values.calls if it.arguments and names.is_destruction(it.name)]
        for call, following in zip_longest(releases, releases[1:]):
            given = call.arguments[-1]
            is_freed_next = (
                following is not None
                and following.block == call.block
                and following.symbol != call.symbol
                and following.arguments[-1] is given
            )
            if not call.has_body and (given.kind == LOCAL or is_freed_next):
                self._seen.in_place.add(parameter_slot(call.symbol, len(call.arguments) - 1))

    def _note_contents(
        self,
        values: Values,
        passed: Mapping[Value, list[tuple[Invocation, int]]],
        stored: Counter[Value],
    ) -> None:
        """`*slot` stands for the pointers in what a parameter points to."""
        self._seen.keeping.update(
            "*" + it.base.slot for it in values.copied if it.base.kind == PARAMETER
        )
        returned = {it.base for _, it in values.returns}
        for value in values.loads:
            holder = value.parts[0].base
            if value.type[0] == "p" and holder.kind == PARAMETER:
                if value in stored or value in returned:
                    self._seen.keeping.add("*" + holder.slot)
                for call, index in passed.get(value, ()):
                    self._seen.callers["+" + parameter_slot(call.symbol, index)].add(
                        "*" + holder.slot
                    )
        for value in values.parameters:
            for call, index in passed.get(value, ()):
                self._seen.callers["*" + parameter_slot(call.symbol, index)].add("*" + value.slot)

    def _describe(self, call: Invocation) -> None:
        """What the name and the prototype say of a function that is out of sight."""
        symbol, name, declaration = call.symbol, call.name, call.declaration
        types = call.step.argument_types
        pointers = [index for index, type_ in enumerate(types) if type_[0] == "p"]
        # As in `allocator->free(context, block)`.
        is_block_last = (
            declaration.targets[-1:] == ["void"] if declaration else "free" in name.lower()
        )
        if (
            (len(pointers) == 1 or (pointers and is_block_last))
            and names.is_destruction(name)
            and not (declaration and declaration.system)
        ):
            self._seen.destructive.add(parameter_slot(symbol, pointers[-1]))
            if declaration is None and is_block_last:
                self._seen.hooks.add(parameter_slot(symbol, pointers[-1]))
        if call.has_body:
            self._seen.described.add(symbol)
            if names.is_release(name) and len(pointers) == 1:
                self._seen.emptying.add(parameter_slot(symbol, pointers[0]))
            if names.is_constructor(name):
                self._seen.maybe_making.add(result_slot(symbol))
            variadic = pointers if declaration and declaration.format_argument < 0 else []
            count = len(declaration.access) if declaration else 0
            self._seen.keeping.update(parameter_slot(symbol, it) for it in variadic if it >= count)
            return
        is_c_library = bool(declaration and declaration.system and "::" not in name)
        if name in _MAKERS or name.endswith("_ptr::release") or names.is_like_malloc(name):
            self._seen.making.add(result_slot(symbol))
        elif names.may_give_copy(name) and not is_c_library and not name.startswith(_ATOMIC):
            self._seen.maybe_making.add(result_slot(symbol))
            self._seen.maybe_making.update(parameter_slot(symbol, index) for index in pointers)
        if name in _OUTPUTS:
            self._seen.making.add(parameter_slot(symbol, _OUTPUTS[name]))
        if name in _MEMORY or (names.is_allocation(name) and not is_c_library):
            self._seen.allocating.add(result_slot(symbol))
        if pointers and (name in _RELEASERS or (names.is_release(name) and "std::" not in name)):
            self._seen.releasing.add(parameter_slot(symbol, pointers[-1]))
            if name in _RELEASERS or not is_c_library:  # `sem_destroy` works in place
                self._seen.freeing.add(parameter_slot(symbol, pointers[-1]))
        for index in pointers:
            is_read = bool(declaration and declaration.access[index : index + 1] == "r")
            may_come_back = call.step.type[:1] == "p" and not (call.step.is_discarded or is_read)
            is_lent = (
                (is_c_library and not may_come_back)
                or name in intrinsics.INERT
                or (is_read and ("::" not in name or name.endswith("::operator=")))
            )
            if is_c_library and name.startswith("mem"):
                self._seen.keeping.add("*" + parameter_slot(symbol, index))
            if name in _KEEPERS or name.startswith(_ATOMIC):
                self._seen.storing.add(parameter_slot(symbol, index))
            is_kept = name in _KEEPERS or names.takes_over(name)
            if is_kept or not (is_lent or name.startswith(_BORROWERS)):
                self._seen.keeping.add(parameter_slot(symbol, index))

    def _note_gifts(
        self,
        values: Values,
        stored: Counter[Value],
        slots: Mapping[Value, tuple[str, ...]],
        originals: Mapping[Value, Value],
    ) -> None:
        """What the function hands out, as its result or through a parameter, and keeps nowhere."""
        gifts = [(result_slot(values.function.symbol), it, 0) for _, it in values.returns]
        gifts += [
            (address.slot, value, 1)
            for step, address, value in values.writes
            if address.kind == PARAMETER and not step.field and not step.offset
        ]
        # As in `if (!cache) cache = make(); return cache;`, the older value may be handed out too.
        gifts += [
            (slot, older, stores)
            for slot, value, stores in gifts
            if (older := values.earlier.get(value))
            and value.call
            and (older not in value.call.arguments or value in originals)
        ]
        for slot, value, stores in gifts:
            if (value.kind != CONSTANT and value.type[:1] == "p") or value.kind == LOCAL:
                is_taken = value.kind == MEMBER and value in values.cleared
                if is_taken and value.parts[0].kind in (RESULT, OUTPUT, LOCAL):
                    self._seen.making.add(slot)  # it is taken out of its holder
                if stored[value] > stores and value.kind == RESULT:
                    self._seen.sharing.add(slot)
                is_own = value.kind in (RESULT, OUTPUT, PARAMETER) and stored[value] <= stores
                self._seen.gives.setdefault(slot, []).append(
                    (value.slot if is_own else "", slots.get(value, ()))
                )

    def _note_members(
        self,
        values: Values,
        passed: Mapping[Value, list[tuple[Invocation, int]]],
        slots: Mapping[Value, tuple[str, ...]],
    ) -> None:
        function = values.function
        # As in `if (file->is_open) free(file->buffer)`: the flag says whether the member counts.
        flagged = {
            left.parts[0]
            for _, left, right in values.comparisons
            if left.kind == MEMBER
            and left.type[0] != "p"
            and right.kind == CONSTANT
            and not right.number
        }
        for value, uses in passed.items():
            if (
                value.kind == MEMBER
                and value.parts[0].kind == PARAMETER
                and stored_in(value) is value
            ):
                holder = ("~",) if "::~" in function.name else slots.get(value.parts[0], ())
                holder += (_DESTROYED,) * names.is_destruction(function.name)
                for call, index in uses if holder else ():
                    slot, place = (
                        parameter_slot(call.symbol, index),
                        (function.symbol, call.step.at),
                    )
                    if call.arguments[index] is value:
                        if holder == ("~",) and call.name in _RELEASERS:
                            member = OwnedMember(value.slot, value.number, place)
                            self._seen.destroyed[function.name.rpartition("::")[0]].append(member)
                        if value.parts[0] not in flagged:
                            self._seen.members.append((value.slot, slot, call.name, holder, place))

    def solve(self) -> None:
        self._seen.releasing.add(_DESTROYED)
        self._seen.making.add(_LOCAL)
        self._seen.releasing = closure(self._seen.releasing, self._seen.callers)
        self._seen.emptying = closure(self._seen.emptying, self._seen.callers)
        kept = self._seen.keeping | self._seen.storing | self._seen.releasing
        inner = {
            slot: {*self._seen.callers.get(slot, ()), *self._seen.callers.get("+" + slot, ())}
            for slot in (it.lstrip("+") for it in list(self._seen.callers))
        }
        self._seen.keeping = closure(kept, inner)
        self._seen.storing = closure(self._seen.storing, inner)
        self._seen.threads = closure([parameter_slot("pthread_create", 3)], inner)
        released = Counter(
            it.slot
            for found in self._seen.resources.values()
            for it in found
            if self._is_released(it)
        )
        # A name is believed if the callers bear it out: one in three that keep it release it.
        self._seen.making.update(
            slot
            for slot in self._seen.maybe_making - self._seen.sharing
            if _KEPT_PER_RELEASE * released[slot] >= max(self._seen.dropped[slot], 1)
        )
        self._seen.making = self._with_wrappers(self._seen.making)
        outputs = [slot for slot in self._seen.making if not slot.endswith("#")]
        self._seen.making |= closure(
            outputs, self._seen.callers
        )  # an output parameter is handed down
        self._seen.allocating = self._with_wrappers(self._seen.allocating)
        filled = [it for slot in self._seen.making for it in self._seen.filled.get(slot, ())]
        self._seen.making.update(_LOCAL + slot for slot in closure(filled, inner))

    def _with_wrappers(self, makers: set[str]) -> set[str]:
        """The largest set of slots that hand out only what a maker, or one of them, has made."""
        takers: dict[str, list[str]] = defaultdict(list)
        for slot, gifts in self._seen.gives.items():
            for source, _ in gifts:
                takers[source].append(slot)
        replaced = self._seen.returned & self._seen.releasing  # as the argument of `realloc` is
        found = closure(makers | replaced, takers) - replaced

        def is_new(source: str, uses: tuple[str, ...]) -> bool:
            kept = (it for it in uses if it in self._seen.storing or it in self._seen.returned)
            is_shared = any(it not in self._seen.releasing for it in kept)
            return not is_shared and (source in found or source in replaced)

        pending = sorted(found - makers)
        for slot in pending:
            if (
                slot in found
                and slot not in makers
                and not all(is_new(*it) for it in self._seen.gives[slot])
            ):
                found.remove(slot)
                pending += takers.get(slot, ())
        return found

    def _is_released(self, resource: Resource) -> bool:
        return any(use.slot in self._seen.releasing for use in resource.uses)

    def ownership(self) -> dict[str, Ownership]:
        found = {}
        for symbol, resources in self._seen.resources.items():
            plan = Ownership({}, {})
            for resource in resources:
                if resource.slot in self._seen.making:
                    plan.acquired[resource.call] = resource.argument
                    for use in filter(self._is_loan, resource.uses):
                        plan.lent.setdefault(use.call, []).append(use.argument)
            if plan.acquired:
                for call, index, slot, is_local in self._seen.arguments[symbol]:
                    is_kept = slot in self._seen.keeping or (
                        is_local and "*" + slot in self._seen.keeping
                    )
                    is_kept |= is_local and slot in self._seen.emptying
                    if not is_kept and slot not in self._seen.returned:
                        plan.lent.setdefault(call, []).append(index)
                found[symbol] = plan
        return found

    def _is_loan(self, use: ResourceUse) -> bool:
        """A callee that may keep it does not, if the caller goes on to release it."""
        if use.slot.startswith(_LOCAL):
            return use.slot.removeprefix(_LOCAL) not in self._seen.emptying
        if use.slot in self._seen.releasing or use.slot in self._seen.returned:
            return False
        is_released_later = not self._seen.releasing.isdisjoint(use.releases_after)
        return use.slot not in self._seen.keeping or (
            is_released_later
            and use.slot not in self._seen.threads
            and use.slot not in self._seen.storing
        )

    def forgotten(self) -> dict[str, list[OwnedMember]]:
        return self._fields.forgotten(self._seen.making, self._seen.releasing, self._seen.storing)

    def unseen_allocators(self) -> set[str]:
        return {
            slot[:-1] for slot in self._seen.allocating & self._seen.making
        } - self._seen.described

    def allocators(self) -> set[str]:
        """Those that give memory, and whose callers often test for null."""
        return {
            slot[:-1]
            for slot in self._seen.allocating | self._seen.making
            if slot[1:].endswith("#")
            and 2 * self._seen.tested[slot] >= max(self._seen.untested[slot], 1)
            if not slot.startswith("_Z") or "alloc" in slot.lower()  # a factory's `new` throws
        }

    def owned(self) -> dict[str, Place]:
        """The members that are released along with their holder."""
        return {
            member: place
            for member, slot, name, holder, place in reversed(self._seen.members)
            if slot in self._seen.releasing
            and not names.is_link(member)
            and (holder == ("~",) or not self._seen.releasing.isdisjoint(holder))
        }

    def frees(self) -> set[str]:
        """One out of sight may free only what its argument holds, unless it is given a block."""
        given = {
            use.slot
            for found in self._seen.resources.values()
            for it in found
            if it.slot in self._seen.making and it.argument > IN_PLACE
            for use in it.uses
        }
        seen = {
            slot
            for slot in self._seen.destructive
            if slot.rpartition("#")[0] in self._seen.described
        }
        counting = closure(self._seen.counting, self._seen.callers)
        allocators = {slot.rpartition(".")[0] for slot in self._seen.allocating} - {""}
        hooks = {slot for slot in self._seen.hooks if slot.rpartition(".")[0] in allocators}
        return (
            self._seen.destructive
            & closure(self._seen.freeing, self._seen.callers)
            & (seen | given | hooks)
        ) - (counting | self._seen.in_place)

    def destroyed(self) -> dict[str, list[OwnedMember]]:
        return dict(self._seen.destroyed)

    def jumps(self, no_return: Iterable[str]) -> set[str]:
        return closure(set(_JUMPS), self._seen.jumps) & set(no_return)


def _originals(values: Values) -> dict[Value, Value]:
    """After `if (save) text = strdup(text)`, the variable may still hold the original."""
    copies = [
        (copy, copy.call.block, older)
        for copy, older in values.earlier.items()
        if copy.call and copy.call.block and names.is_copier(copy.call.name)
    ]
    if not copies:
        return {}
    graph = Graph(values.function.body)
    ends = [it for it in graph.order if type(graph.body.blocks[it].terminator) is ir.Return]
    return {
        copy: older
        for copy, block, older in copies
        if not any(graph.dominates(block, end) for end in sorted(ends)[-1:])
    }


def _resource(
    body: Body, value: Value, uses: list[tuple[Invocation, int]], is_handed_on: bool
) -> Resource:
    assert value.call is not None
    found = []
    for call, index in uses:
        later = _blocks_after(body, call) if len(uses) > 1 else set()
        after = [
            parameter_slot(other.symbol, at)
            for other, at in uses
            if other.arguments[at] is value
            and (
                other.block in later or (other.block == call.block and other.step.at > call.step.at)
            )
        ]
        # It works on what the function goes on to return or store, and does not take that over.
        after += [_DESTROYED] * (is_handed_on and _works_on(body, call, index, value))
        found.append(
            ResourceUse(call.step.dest, index, parameter_slot(call.symbol, index), tuple(after))
        )
    return Resource(
        value.call.step.dest, value.number if value.kind == OUTPUT else -1, value.slot, found
    )


def _works_on(body: Body, call: Invocation, index: int, resource: Value) -> bool:
    """Whether it is the callee's subject, or one of its numbers is filled in."""
    if call.arguments[index] is not resource and call.declaration is not None:
        return call.declaration.targets[index : index + 1] not in ([], [""], ["void"])
    # As in `new Widget(this)`, a parent adopts the object.
    parents = (it for it in call.arguments[1:] if it.type[:1] == "p" and "::" in call.name)
    is_adopted = any(
        "parent" in it.slot.lower()
        or (it.kind == PARAMETER and body.parameters[it.number].name in ("this", "parent"))
        for it in parents
    )
    return not (
        index or is_adopted or names.may_keep_first(call.name) or names.ends_ownership(call.name)
    )


def _finalized_locals(
    values: Values, stored: Counter[Value], passed: Mapping[Value, list[tuple[Invocation, int]]]
) -> list[Resource]:
    """The local structs that one call fills and another releases, as `buffer_free(&text)`."""
    uses: dict[Value, list[tuple[Invocation, int]]] = defaultdict(list)
    for output in values.outputs:
        if output.call is not None and not output.type and "::" not in output.call.name:
            uses[output.parts[0]].append((output.call, output.number))
    returned = {it.base for _, it in values.returns}
    taken = {it.base for it in values.copied} | {
        it.parts[0].base
        for it in values.loads
        if it in stored
        or it in returned
        or any(names.is_finalizer(call.name) for call, _ in passed.get(it, ()))
    }
    found = []
    for local, calls in uses.items():
        # What may fail to set up has something to allocate.
        started = [
            call
            for call, _ in calls
            if names.sets_up(call.name) and not call.step.is_discarded
            if any(names.is_counterpart(other.name, call.name) for other, _ in calls)
        ]
        if local in taken or (
            not started
            and not any(
                names.is_release(call.name)
                and "p" not in "".join(call.step.argument_types[index + 1 :])
                for call, index in calls
            )
        ):
            continue
        loans = [(call, index) for call, index in calls if not names.ends_ownership(call.name)]
        lent = [
            ResourceUse(call.step.dest, index, _filler(call, index), ()) for call, index in loans
        ]
        found += [
            Resource(call.step.dest, IN_PLACE - index, _filler(call, index), lent)
            for call, index in loans
            if call.declaration is not None
            if names.may_fill(call.name) or any(call is it for it in started)
        ]
    return found


def _filler(call: Invocation, index: int) -> str:
    """One in sight must be seen to allocate in the struct."""
    return _LOCAL + parameter_slot(call.symbol, index) if call.has_body else _LOCAL


def _blocks_after(body: Body, call: Invocation) -> set[int]:
    """But for the two that a test of its result chooses: `if (!add(list, item)) free(item)`."""
    block = body.blocks[call.block]
    following = block.successors()
    reached = set(post_order(following, lambda index: body.blocks[index].successors()))
    is_tested = type(block.terminator) is ir.Branch and not call.step.is_discarded
    return reached - set(following) if is_tested and not names.is_reader(call.name) else reached
