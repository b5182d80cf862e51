from fold.detectors.base import Candidates, quoted
from fold.detectors.companions import OwnedTwice
from fold.detectors.lifetimes import LifetimeWatcher
from fold.engine.checker import (
    Candidate,
    CheckContext,
    MemoryObject,
    Possible,
    names,
    objects,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term


class DoubleFree(LifetimeWatcher):
    """A block, stream or descriptor is released twice.

    Either release may be in a callee, a destructor, or behind an allocator hook. A member that is
    released and left set counts, if the destructor of its struct releases it too. So does a
    smart pointer that is made from a pointer which another already owns.

        if (parse(buffer) < 0)
            free(buffer);
        free(buffer);

    Not reported: two releases under unrelated conditions that Fold cannot see into, such as
    reference counts.
    """

    name = "double-free"
    cwe = 415
    companion = OwnedTwice

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._stored: list[Event] = []

    def on_replace(self, event: Event) -> None:
        self._stored.append(event)

    def on_release(self, event: Event) -> Candidates:
        for obj, _, candidate in self.ended(event.terms[0], event.name):
            if obj.kind in (objects.HEAP, objects.FOREIGN):
                subject = quoted(event.name, "it")
                yield candidate._replace(
                    message=f"{subject} is released a second time by `{event.callee}`"
                )

    def on_own(self, event: Event) -> Candidates:
        pointer, first = event.terms
        message = f"{quoted(event.name, 'the object')} gets a second owner, and each will delete it"
        claim = Possible("program-made", logic.truth(pointer), first.info)
        yield Candidate(claim, message, event.name, pointer)

    def on_return(self, _event: Event) -> Candidates:
        """A member is released and left set, though its holder lives on to release it again."""
        context, function = self.context, self.context.function
        yield from self.left_owned()
        if not context.released or names.is_finalizer(function.name):
            return
        for holder, declared in zip(context.parameters, function.body.parameters, strict=True):
            if (
                holder.is_pointer
                and not declared.is_read_only
                and context.all_targets(holder)[0].object not in context.released
            ):
                # A private helper's caller may reset a member, but knows nothing of a new block.
                for obj, value in () if function.internal else context.members_of(holder):
                    yield from self._left_set(obj, obj.member, value)
                for store in self._stored:
                    _, new, address = store.terms
                    if context.without_offset(address) is holder:
                        for obj in filter(None, (it.object for it in context.all_targets(new))):
                            yield from self._left_set(
                                obj, store.detail, context.pointer_at(address)
                            )

    def _left_set(self, obj: MemoryObject, slot: str, value: Term) -> Candidates:
        context, member = self.context, slot.rpartition(".")[2]
        place = context.facts.owned.get(slot) if obj in context.released else None
        targets = context.targets(value)
        is_left = logic.any_of(it.condition for it in targets if it.object is obj)
        if place is None or any(it.leaf.sources & terms.IMPRECISE for it in targets):
            return
        for condition, mark in context.marks_in(context.status(obj)):
            # A successful `realloc` is followed by a store, which may be out of sight.
            is_doubtful = mark.info.is_sometimes or "realloc" in mark.info.message
            again = context.belief(f"`{member}` is released again with its holder here", place)
            yield Candidate(
                Possible("contradiction", logic.both(condition, is_left), again),
                f"`{member}` is released here and left set, so it is released twice",
                member,
                obj,
                site=mark.info.site,
                doubt=suppressions.COUNTED_RELEASE if is_doubtful else None,
            )

    def fault_release(self, event: Event) -> Term:
        return self.may_have_ended(event.terms[0])
