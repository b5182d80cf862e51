"""What the detectors of objects past their lifetime share."""

from collections.abc import Iterator

from fold.detectors.base import Candidates, Detector, quoted
from fold.engine import events
from fold.engine.checker import (
    CONTAINER,
    Candidate,
    MemoryObject,
    Possible,
    ProgramMade,
    Provenance,
    names,
    objects,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic
from fold.engine.symbolic.terms import TRUE, Term


class LifetimeWatcher(Detector):
    needs_every_step = True

    def ended(
        self, pointer: Term, name: str
    ) -> Iterator[tuple[MemoryObject, Provenance, Candidate]]:
        """The objects that may have ended, with a candidate that still lacks its message."""
        context = self.context
        for reached, obj, _, leaf in context.targets(pointer):
            if obj is None or not (obj in context.released or obj.kind == objects.STACK):
                continue
            for condition, end in self._ends(obj):
                # That the pointer is not null is no coincidence that a finding would rest on.
                path = context.path.assume(logic.truth(leaf))
                if path is not None:
                    # Nor is which object it is, if this very pointer was released.
                    given = logic.truth(leaf)
                    if end.pointer is context.without_offset(pointer):
                        given = logic.all_of((given, reached, logic.truth(end.pointer or leaf)))
                    claim = ProgramMade(logic.both(reached, condition), end, given=given)
                    made = (obj.provenance,) if obj.provenance else ()
                    yield obj, end, Candidate(claim, "", name, obj, path=path, before=made)

    def _ends(self, obj: MemoryObject) -> list[tuple[Term, Provenance]]:
        made = obj.provenance
        if obj.kind == objects.STACK and made is not None and not made.site.frame.is_running:
            function = made.site.frame.function.name
            return [(TRUE, Provenance(made.site, made.path, f"it ends when `{function}` returns"))]
        status = self.context.released.get(obj)
        return [(it, mark.info) for it, mark in self.context.marks_in(status)] if status else []

    def destroyed(self, event: Event) -> Candidates:
        """An object is used or destroyed after its destructor was called by name."""
        for condition, mark in self.context.marks_in(event.terms[0]):
            if isinstance(mark.info, Provenance) and mark.info.detail == events.DESTROYED:
                subject = quoted(event.name, "the object")
                message = f"{subject} is used or destroyed here, after its destructor has run"
                yield Candidate(ProgramMade(condition, mark.info), message, event.name, mark)

    def left_dangling(self) -> Candidates:
        """The function returns, and the caller can reach a view of its locals, or a capture."""
        context, known = self.context, self.context.obligations
        has_cxx = known.kept or known.ended or known.copies
        copies = {
            context.all_targets(it.pointer)[0].object: it.source
            for it in known.copies
            if context.pointer_at(it.place) is it.pointer
        }
        for pointer, holder, is_kept in self._left_behind() if has_cxx else self._handed_out():
            place = "the result" if holder is context.result_object else quoted(holder.name, "")
            start = f"{place or 'what the caller can reach'} is left with a pointer into"
            for obj, end, candidate in self.ended(pointer, ""):
                is_view = end.detail == CONTAINER and obj in known.ended
                if is_view or (is_kept and obj.kind == objects.STACK):
                    subject = quoted(obj.name, "a local object")
                    message = f"{start} {subject}, which ends here"
                    yield candidate._replace(message=message, subject=obj.name)
            for reached, target, _, _ in context.targets(pointer):
                if target is not None and target in copies:
                    claim = Possible("program-made", reached, copies[target])
                    yield Candidate(claim, f"{start} a parameter that is a copy", "", target)

    def _handed_out(self) -> Iterator[tuple[Term, MemoryObject, bool]]:
        """The pointers in outputs such as `T **result`, which are there to be used."""
        context = self.context
        for value, declared in zip(
            context.parameters, context.function.body.parameters, strict=True
        ):
            if value.is_pointer and declared.element * 8 == int(declared.type[1:]):
                holder = context.all_targets(value)[0].object
                if holder is not None and holder.pointer_offsets:
                    yield from ((it, holder, True) for it in context.pointers_in(holder))

    def _left_behind(self) -> Iterator[tuple[Term, MemoryObject, bool]]:
        """The pointers that the caller can reach, each with its holder and whether it is kept."""
        context, function = self.context, self.context.function
        given = zip(context.parameters, function.body.parameters, strict=True)
        by_value = [value for value, declared in given if declared.role == "aggregate"]

        def outlives(obj: MemoryObject) -> bool:
            is_callers = obj.kind == objects.FOREIGN and not obj.is_unknown
            is_alive = obj not in context.released and obj.base not in by_value
            return is_alive and (is_callers or obj.kind == objects.GLOBAL)

        if names.is_finalizer(function.name):
            return
        yield from self._handed_out()
        result = context.result_object
        returned = context.pointers_in(result) if result else []
        for obj in [it for it in context.touched if outlives(it)]:
            yield from ((pointer, obj, False) for pointer in context.pointers_in(obj))
        for place in context.obligations.kept:
            for holder in (it.object for it in context.targets(place)):
                if holder is not None and (outlives(holder) or holder.base in returned):
                    yield context.pointer_at(place), holder, True

    def left_owned(self) -> Candidates:
        """The function returns, and a smart pointer still owns what another has, or is gone."""
        context, known = self.context, self.context.obligations
        for loan in known.loans:
            holders = [it.object for it in context.targets(loan.place)]
            if context.pointer_at(loan.place) is not loan.pointer or any(
                it in context.released for it in holders
            ):
                continue
            message = "the object is deleted here, and its smart pointer will delete it again"
            for _, end, candidate in self.ended(loan.pointer, ""):
                yield candidate._replace(message=message, site=end.site, before=(loan.source,))
            message = "the object gets a second owner, and each will delete it"
            for taken in (it.source for it in known.adoptions if it.pointer is loan.pointer):
                claim = Possible("program-made", taken.path.relative_to(context.path), loan.source)
                target = context.all_targets(loan.pointer)[0].object
                yield Candidate(claim, message, "", target, site=taken.site)

    def may_have_ended(self, pointer: Term) -> Term:
        cases = []
        for reached, obj, _, _ in self.context.targets(pointer):
            if obj is not None:
                made = obj.provenance if obj.kind == objects.STACK else None
                is_gone = obj.is_unknown or (made is not None and not made.site.frame.is_running)
                status = TRUE if is_gone else logic.truth(self.context.status(obj))
                cases.append(logic.both(reached, status))
        return logic.any_of(cases)
