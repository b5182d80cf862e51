"""The claim that a container or an optional is used on a way that its own test left open."""

from typing import final

from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.rewriting import evaluate
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility


@final
class LeftEmpty(Claim):
    """The function finds it empty, tests something else in that case alone, and may go on.

    That second test is no coincidence: it would be idle if it always went the safe way. But a
    call, such as a wait, may have filled or vouched for what is shared. So unless the object
    `is_local`, both tests must be of what the caller gave.
    """

    def __init__(self, is_empty: Term, is_local: bool = False) -> None:
        self.is_empty = is_empty
        self.is_local = is_local

    def judge(self, here: Feasibility) -> Verdict | None:
        bad, path = self.is_empty, here.path
        if here.memory.position.call_path is not None or not self._is_trusted(bad):
            return None
        own = [it for it in here.journal.decisions if not it.site.frame.depth]
        tests = [it for it in own if it.condition in (bad, bad.negation)]
        inner = [it.condition for it in own if tests and it.path.decide(bad)]
        if not inner or not all(self._is_trusted(it) for it in inner):
            return None
        test = tests[-1]
        condition = logic.both(bad, test.path.relative_to(path))
        model = here.feasible(condition)
        if model is None:
            return None
        taken = [it if evaluate(it, model) else logic.negate(it) for it in inner]
        if not here.must_arrive(test.path, logic.all_of([condition, *taken]), model, 0):
            here.refuse(rules.TWO_DECISIONS)
        source = Provenance(test.site, test.path, "this test admits that it is empty")
        source.moment = here.journal.decisions.index(test)
        return Verdict("contradiction", model, condition, False, (source,))

    def _is_trusted(self, condition: Term) -> bool:
        return self.is_local or not condition.sources & ~terms.FROM_CALLER
