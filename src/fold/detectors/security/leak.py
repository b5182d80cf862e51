import functools
import itertools
import re

from fold.detectors.base import Candidates, Detector
from fold.detectors.uneven_exits import UnevenExits
from fold.engine import events
from fold.engine.checker import (
    Abandoned,
    Candidate,
    CheckContext,
    FailedRealloc,
    Loaded,
    Lost,
    MemoryObject,
    Possible,
    Provenance,
    Site,
    names,
    objects,
    suppressions,
)
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import FALSE, TRUE, Term

_DROPS_AFTER_REALLOC = 2
_NOUNS = {"fopen": "stream", "popen": "stream", "opendir": "directory"}


class Leak(Detector):
    """Memory, a stream or a descriptor is lost without being released.

    Reported where the last pointer to it is overwritten, goes out of scope, or is freed along
    with its holder. Blocks from the project's own allocating functions count, also on the
    way out by `longjmp`. So does a member that a setter overwrites or a destructor forgets, and
    an argument that the function releases when it fails in one way, and not in another.

        char *line = malloc(80);
        if (!fgets(line, 80, file))
            return -1;

    Not reported: blocks that were handed to unknown code or stored where the caller can reach
    them, what `main` still holds when it gives up with an error, and paths that end in `exit` or
    in an exception whose `throw` is out of sight.
    """

    name = "leak"
    cwe = 401
    fixed_severity = "warning"
    needs_every_step = True

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._exits = UnevenExits(context)

    def on_return(self, event: Event) -> Candidates:
        context = self.context
        yield from self._exits.at_exit(event.terms[0] if event.terms else None)
        gives_up = context.function.name == "main" and event.terms and event.terms[0].high
        has_blocks = context.allocations or context.failed_reallocs
        found = self._at_exit(event.terms, context.path) if has_blocks else ()
        for candidate in itertools.chain(found, self._abandoned(""), self._forgotten()):
            yield candidate._replace(doubt=suppressions.MAIN_GIVES_UP) if gives_up else candidate

    def on_jump(self, event: Event) -> Candidates:
        doubt = suppressions.FAILED_ASSERTION if names.is_assertion(event.name) else None
        for candidate in self._abandoned(", when this call leaves the function by `longjmp`"):
            yield candidate._replace(doubt=doubt)

    def _abandoned(self, when: str, throw: Provenance | None = None) -> Candidates:
        context = self.context
        for holding, held in context.holdings():
            made = [
                it.object.provenance
                for it in context.all_targets(holding.pointer)
                if it.object and it.object.kind == objects.HEAP
            ]
            cause = tuple((next(filter(None, made), holding.source)).trace())
            if not context.is_settled(self.name, cause):
                message = f"what `{holding.callee}` made is neither released nor handed on{when}"
                site = throw.site if throw else context.site
                claim = Abandoned(holding, held, throw)
                yield Candidate(claim, message, holding.callee, cause, exit=site)

    def _forgotten(self) -> Candidates:
        """A destructor releases some members, and not one that nothing else releases."""
        context = self.context
        for owned in context.facts.forgotten.get(context.function.symbol, ()):
            member = owned.slot.rpartition(".")[2]
            made = context.belief(f"`{member}` is given a block of its own here", owned.place)
            message = f"`{member}` is not released along with the other members"
            yield Candidate(Possible("contradiction", TRUE, made), message, member, owned.slot)

    def on_replace(self, event: Event) -> Candidates:
        """A setter puts a new block in a member that the destructor releases."""
        context, (old, new, _) = self.context, event.terms
        place, function = context.facts.owned.get(event.detail), context.function
        is_new = not new.sources & terms.FROM_CALLER or bool(new.sources & terms.ADDRESS)
        if place and is_new and names.is_setter(function.name) and type(old.info) is Loaded:
            obj = context.all_targets(old)[0].object
            if obj is not None and not obj.member:  # the function has not so much as read it
                member = event.detail.rpartition(".")[2]
                owner = context.belief(f"`{member}` is released with its holder here", place)
                message = f"`{member}` is overwritten, and the block that it owned is lost"
                yield Candidate(
                    Possible("contradiction", logic.truth(old), owner), message, member, old
                )

    def on_unwind(self, event: Event) -> Candidates:
        """Only a `throw` that is in sight: almost any call could throw."""
        context = self.context
        for condition, throw in context.marks_in(event.terms[0]):
            path = context.path.assume(condition)
            if path is not None and path.decide(condition) and context.allocations:
                site = throw.info.site
                while site.frame.caller is not None:
                    site = site.frame.caller
                yield from self._at_exit((), path, site, condition)
            if not throw.info.site.frame.depth:
                yield from self._abandoned(", when this exception leaves the function", throw.info)

    def _at_exit(
        self,
        results: tuple[Term, ...],
        path: PathCondition,
        throw: Site | None = None,
        given: Term = TRUE,
    ) -> Candidates:
        context = self.context
        held = context.within_reach(results)
        lost: list[MemoryObject] = []
        inner = set(context.reachable(it for block in context.allocations for it in block.holds))
        for block in sorted(context.allocations, key=inner.__contains__):
            if block.provenance is None:
                continue
            if lost and block in context.reachable(holder.base for holder in lost):
                lost.append(block)  # it is lost along with its holder, which has the finding
                continue
            kept = logic.either(held.get(block, FALSE), logic.truth(context.status(block)))
            if kept is not TRUE:
                yield Candidate(
                    Lost(block, block.provenance, kept, given),
                    _message(block) + (", when an exception leaves the function" if throw else ""),
                    block.family,
                    tuple(block.provenance.trace()),  # the same in every iteration of a loop
                    site=throw,
                    path=path,
                    exit=throw or context.site,
                    on_accept=functools.partial(lost.append, block),
                )
        for failed in context.failed_reallocs:
            if failed.block not in lost:
                yield from self._after_failed_realloc(failed, results, path)

    def _after_failed_realloc(
        self, failed: FailedRealloc, results: tuple[Term, ...], path: PathCondition
    ) -> Candidates:
        """`list->items = realloc(list->items, size)` loses the old block if it fails."""
        context = self.context
        block, condition, source, earlier_drops = failed
        cause = tuple(source.trace())
        if context.is_settled(self.name, cause):
            return

        def points_to_it(pointer: Term) -> Term:
            return logic.any_of(
                it.condition for it in context.all_targets(pointer) if it.object is block
            )

        holders = [obj for obj in context.touched if obj.kind != objects.STACK]
        copies = [pointer for obj in holders for pointer in context.pointers_in(obj)]
        kept = [*map(points_to_it, (*results, *copies)), logic.truth(context.status(block))]
        # Whether a callee that is asked to release it does so is that callee's own business.
        kept += [
            mark.info.own_path.relative_to(path)
            for _, mark in context.marks_in(context.status(block))
            if mark.info.is_sometimes and mark.info.moment > source.moment
        ]
        lost = logic.both(source.path.relative_to(path), condition)
        lost = logic.both(lost, logic.negate(logic.any_of(kept)))
        for drop in context.drops[earlier_drops:][:_DROPS_AFTER_REALLOC]:
            if drop.site.frame is source.site.frame and drop.is_overwrite:
                dropped = logic.both(drop.path.relative_to(path), points_to_it(drop.pointer()))
                claim = Possible(
                    "fallible-call", logic.both(lost, dropped), source, shown=condition
                )
                message = "the last pointer to the old block is lost here if `realloc` fails"
                yield Candidate(claim, message, "realloc", cause, site=drop.site, path=path)

    def fault_return(self, event: Event) -> Term:
        """A block that is neither released nor returned may still be held, but need not be."""
        context = self.context
        is_result = event.kind == events.RETURN and event.terms
        returned = context.all_targets(event.terms[0]) if is_result else []
        cases = [failed.condition for failed in context.failed_reallocs]
        for block in context.allocations:
            made = block.provenance.path.relative_to(context.path) if block.provenance else TRUE
            kept = [target.condition for target in returned if target.object is block]
            kept.append(logic.truth(context.status(block)))
            cases.append(logic.all_of((made, block.created, logic.negate(logic.any_of(kept)))))
        return logic.any_of(cases)

    fault_unwind = fault_return


def _message(block: MemoryObject) -> str:
    if block.family == "open":
        return "the descriptor is lost here without being closed"
    noun = _NOUNS.get(block.family, "memory")
    # A family has several members, and the trace names the one that the program called.
    called = block.provenance and re.match(r"`([^`]+)`", block.provenance.trace()[-1].message)
    maker = called[1] if called else block.family
    return f"the last pointer to the {noun} from `{maker}` is lost here"
