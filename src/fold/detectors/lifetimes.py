"""What the detectors of objects past their lifetime share."""

from collections.abc import Iterator

from fold.detectors.base import Detector
from fold.engine.checker import Candidate, MemoryObject, ProgramMade, Provenance, objects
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

    def may_have_ended(self, pointer: Term) -> Term:
        cases = []
        for reached, obj, _, _ in self.context.targets(pointer):
            if obj is not None:
                made = obj.provenance if obj.kind == objects.STACK else None
                is_gone = obj.is_unknown or (made is not None and not made.site.frame.is_running)
                status = TRUE if is_gone else logic.truth(self.context.status(obj))
                cases.append(logic.both(reached, status))
        return logic.any_of(cases)
