"""What a detector proposes, and what triage answers."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance, Site
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.suppressions import Suppression
from fold.model.finding import Ground


class Verdict(NamedTuple):
    ground: Ground
    model: Assignment
    condition: Term
    is_proved: bool
    causes: tuple[Provenance, ...] = ()
    site: Site | None = None  # if the model decides where the fault is
    cause: Hashable = None  # if that is for the claim to say
    subject: str = ""  # if the model decides what it is about

    def example(self, term: Term) -> int:
        """Its value on the way to the fault."""
        return evaluate(term, self.model)


class Claim:
    """Why a bad state would be worth reporting."""

    def judge(self, here: Feasibility) -> Verdict | None:
        """None if the state cannot be reached. A rule that doubts it raises `Suppressed`."""
        raise NotImplementedError


class Candidate(NamedTuple):
    claim: Claim
    # The message. A function may quote values from the verdict.
    message: str | Callable[[Verdict], str]
    subject: str  # what it is about, to tell findings in one function apart
    cause: Hashable = None  # one cause gives one finding
    is_per_origin: bool = False  # those of one input or zero, which the verdict names, are a group
    site: Site | None = None  # of the fault, if it is not here
    path: PathCondition | None = None  # if more is known than on the running one
    precondition: str | None = None  # that callers must meet, for a latent finding
    before: tuple[Provenance, ...] = ()  # steps of the trace, around the verdict's own
    after: tuple[Provenance, ...] = ()
    doubt: Suppression | None = None  # a rule that applies, as the detector sees by the event
    doubt_if_stored: Suppression | None = None  # applies if its input comes from a member
    doubt_if_unproved: Suppression | None = None
    is_belief: bool = False  # so it is no proof, whatever the solver shows
    exit: Site | None = None  # the same cause may be found again at other exits
    on_accept: Callable[[], None] | None = None
    leader: Provenance | None = None  # findings with one leader are shown as one
