"""What the detectors of objects past their lifetime share."""

from collections.abc import Iterator

from fold.detectors.base import Detector
from fold.engine import logic, objects
from fold.engine.objects import MemoryObject
from fold.engine.origins import marked_cases
from fold.engine.policy import Verdict
from fold.engine.sites import Origin
from fold.engine.terms import TRUE, Term


class LifetimeWatcher(Detector):
    def ended(self, pointer: Term) -> Iterator[tuple[MemoryObject, Verdict]]:
        """The objects that `pointer` points into although their life is over."""
        state = self.machine.state
        for reached, owner, _, leaf in self.machine.targets(pointer):
            if owner is None or not (owner in state.released or owner.kind == objects.STACK):
                continue
            for condition, end in self._ends(owner):
                if self.reporter.is_open(self.name, owner):
                    verdict = self._judge(logic.both(reached, condition), end, leaf)
                    if verdict is not None:
                        made = (owner.origin,) if owner.origin and owner.origin.message else ()
                        yield owner, verdict._replace(causes=(*made, end))

    def _judge(self, condition: Term, end: Origin, pointer: Term) -> Verdict | None:
        """That the pointer is not null is no coincidence that a finding would rest on."""
        state = self.machine.state
        path = state.path
        narrowed = path.assume(logic.truth(pointer))
        if narrowed is None:
            return None
        state.path = narrowed
        verdict = self.policy.program_made(condition, end)
        state.path = path
        return verdict

    def _ends(self, owner: MemoryObject) -> list[tuple[Term, Origin]]:
        state, made = self.machine.state, owner.origin
        if owner.kind == objects.STACK and made is not None and not made.site.frame.is_running:
            function = made.site.frame.function.name
            return [(TRUE, Origin(made.site, made.path, f"it ends when `{function}` returns"))]
        status = state.released.get(owner)
        cases = marked_cases(status, state.path) if status else []
        return [(condition, mark.info) for condition, mark in cases]
