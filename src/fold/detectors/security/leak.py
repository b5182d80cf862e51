from fold.detectors.base import Detector
from fold.engine import logic, objects, terms
from fold.engine.contents import read_at
from fold.engine.events import Event
from fold.engine.machine import Drop, Machine, Survivor
from fold.engine.objects import MemoryObject
from fold.engine.origins import marked_cases
from fold.engine.paths import Path
from fold.engine.policy import Verdict
from fold.engine.reporting import Observation, Reporter
from fold.engine.rewriting import Model, evaluate
from fold.engine.sites import Origin, Site
from fold.engine.terms import FALSE, TRUE, ZERO, Term

_DROPS_AFTER_REALLOC = 2
_NOUNS = {"fopen": "stream", "popen": "stream", "opendir": "directory", "open": "descriptor"}


def _allocation_site(block: MemoryObject) -> object:
    """The same for every turn of a loop."""
    return tuple(block.origin.story()) if block.origin else None


def _call_of(source: Origin) -> Path:
    """Where the function under analysis made the call in which `source` lies."""
    path, frame = source.path, source.site.frame
    while frame.caller is not None:
        path, frame = frame.entry, frame.caller.frame
    return path


class _Reach:
    """Per object, the condition that the caller can still reach it."""

    def __init__(self, machine: Machine, results: tuple[Term, ...]) -> None:
        self.held: dict[MemoryObject, Term] = {}
        self._machine = machine
        self._visits = 0
        for result in results:
            self._follow(result, TRUE)
        for owner in machine.state.memory:
            if not owner.is_new:
                self._enter(owner, TRUE)
        for owner, escaped in machine.state.escaped.items():
            self._enter(owner, escaped)

    def _follow(self, pointer: Term, reached: Term, is_hidden: bool = False) -> None:
        if is_hidden or pointer.origin & terms.ADDRESS:
            for condition, owner, _, _ in self._machine.objects.all_targets(pointer):
                if owner is not None:
                    self._enter(owner, logic.both(reached, condition))
                    for hidden in owner.stands_for:
                        self._follow(hidden, reached, is_hidden=True)

    def _enter(self, owner: MemoryObject, reached: Term) -> None:
        self._visits += 1
        state, before = self._machine.state, self.held.get(owner, FALSE)
        now = self.held[owner] = logic.either(before, reached if self._visits < 400 else TRUE)
        if now is not before:
            alive = logic.both(now, logic.is_zero(state.released.get(owner, ZERO)))
            for offset in owner.pointer_offsets:
                cell = read_at(offset, self._machine.pointer)
                self._follow(state.contents(owner).read(cell), alive)


class Leak(Detector):
    """Memory, a stream or a descriptor is lost without being released.

    Reported where the last pointer to it is overwritten, goes out of scope, or is freed along
    with its holder. Blocks from the project's own allocating functions count.

        char *line = malloc(80);
        if (!fgets(line, 80, file))
            return -1;

    Not reported: blocks that were handed to unknown code or stored where the caller can reach
    them, what `main` still holds when it gives up with an error, and paths that end in `exit` or
    in an exception whose `throw` is out of sight.
    """

    name = "leak"
    cwe = 401

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._found: dict[object, Observation] = {}  # by allocation site

    def on_return(self, event: Event) -> None:
        machine = self.machine
        if not (machine.objects.allocations or machine.survivors):
            return
        if machine.frame.function.name == "main" and event.terms and event.terms[0].high:
            return
        self._check_all(event.terms)

    def on_unwind(self, event: Event) -> None:
        """Only a `throw` that is in sight: almost any call could throw."""
        state = self.machine.state
        path = state.path
        for condition, throw in marked_cases(event.terms[0], path):
            state.path = path.assume(condition) or path
            if state.path.decide(condition) and self.machine.objects.allocations:
                site = throw.info.site
                while site.frame.caller is not None:
                    site = site.frame.caller
                self._check_all((), site, condition)
        state.path = path

    def _check_all(
        self, results: tuple[Term, ...], throw: Site | None = None, given: Term = TRUE
    ) -> None:
        machine = self.machine
        held = _Reach(machine, results).held
        lost: list[MemoryObject] = []
        blocks = machine.objects.allocations
        inner = set(machine.reachable(it for block in blocks for it in block.holds))
        for block in sorted(blocks, key=inner.__contains__):
            if block.origin is None:
                continue
            if self._is_inside(block, lost):
                lost.append(block)  # it is lost along with its holder, which has the finding
            elif self._check(block, held.get(block, FALSE), throw, given):
                lost.append(block)
        for survivor in machine.survivors:
            if survivor.block not in lost:
                self._check_survivor(survivor, results)

    def _check_survivor(self, survivor: Survivor, results: tuple[Term, ...]) -> None:
        """`list->items = realloc(list->items, size)` loses the old block if it fails."""
        machine, state = self.machine, self.machine.state
        block, condition, source, earlier_drops = survivor
        if self.reporter.is_settled(self.name, tuple(source.story())):
            return

        def points_to_it(pointer: Term) -> Term:
            targets = machine.objects.all_targets(pointer)
            return logic.any_of(target.condition for target in targets if target.object is block)

        copies = [
            state.contents(owner).read(read_at(offset, machine.pointer))
            for owner in state.memory
            for offset in owner.pointer_offsets
            if owner.kind != objects.STACK
        ]
        status = state.released.get(block, ZERO)
        kept = [*map(points_to_it, (*results, *copies)), logic.truth(status)]
        # Whether a callee that is asked to release it does so is that callee's own business.
        kept += [
            _call_of(mark.info).guard_seen_from(state.path)
            for _, mark in marked_cases(status, state.path)
            if mark.info.is_sometimes and mark.info.moment > source.moment
        ]
        lost = logic.both(source.path.guard_seen_from(state.path), condition)
        lost = logic.both(lost, logic.negate(logic.any_of(kept)))
        for drop in machine.drops[earlier_drops:][:_DROPS_AFTER_REALLOC]:
            is_nearby = drop.site.frame is source.site.frame and drop.is_overwrite
            if is_nearby and self.reporter.is_open(self.name, site=drop.site):
                dropped = logic.both(
                    drop.path.guard_seen_from(state.path), points_to_it(drop.pointer())
                )
                model = self.policy.feasible(logic.both(lost, dropped))
                if model is not None:
                    verdict = Verdict("fallible-call", model, condition, False, (source,))
                    message = "the last pointer to the old block is lost here if `realloc` fails"
                    self.reporter.report(
                        self.name, message, verdict, "realloc", tuple(source.story()), drop.site
                    )
                    return

    def _is_inside(self, block: MemoryObject, holders: list[MemoryObject]) -> bool:
        return bool(holders) and block in self.machine.reachable(holder.base for holder in holders)

    def _check(self, block: MemoryObject, held: Term, throw: Site | None, given: Term) -> bool:
        state, policy, source = self.machine.state, self.policy, block.origin
        assert source is not None
        status = state.released.get(block, ZERO)
        kept = logic.either(held, logic.truth(status))
        made = logic.both(source.path.guard_seen_from(state.path), block.created)
        narrowed = state.path.assume(made)
        if narrowed is None or narrowed.decide(kept):
            return False
        lost = logic.both(made, logic.negate(kept))
        is_certain = narrowed.decide(kept) is False
        if not is_certain and kept.origin & terms.IMPRECISE:
            return False
        model = policy.feasible(logic.both(lost, given))
        if model is None or not self._is_convincing(
            block, made, TRUE if is_certain else lost, model
        ):
            return False
        drop = self._last_drop(block, model)
        is_in_member = source.is_from_callee and not (drop and drop.from_variable)
        if is_in_member and not policy.needs_no_luck(made, model, policy.free_origins):
            return False  # a callee put it there on some paths: the caller may know better
        site = throw or (drop.site if drop else self.machine.site)
        cause = _allocation_site(block)
        if self.reporter.is_open(self.name, cause, site):
            verdict = Verdict(
                "program-made", model, lost, not lost.origin & terms.IMPRECISE, (source,)
            )
            noun = _NOUNS.get(block.family, "memory")
            message = f"the last pointer to the {noun} from `{block.family}` is lost here"
            if block.family == "open":
                message = "the descriptor is lost here without being closed"
            message += ", when an exception leaves the function" if throw else ""
            self.reporter.report(self.name, message, verdict, block.family, cause, site)
            self._found[cause] = self.reporter.observations[-1]
        if cause in self._found:
            self.reporter.add_exit(self._found[cause], throw or self.machine.site)
        return True

    def _is_convincing(self, block: MemoryObject, made: Term, lost: Term, model: Model) -> bool:
        """At most one opaque decision may stand between the allocation and the loss."""
        state, policy, source = self.machine.state, self.policy, block.origin
        assert source is not None
        origins = policy.free_origins
        is_unconditional = policy.needs_no_luck(made, model, origins)
        if lost is TRUE or policy.follows(
            lost, state.path, made, *policy.picked(model, lost, origins)
        ):
            return is_unconditional or policy.must_arrive(source.path, made, model, origins)
        if block.kept_by_callee:
            return False  # whether a callee takes it over is part of a contract that is not seen
        ends = marked_cases(state.released.get(block, ZERO), state.path)
        return is_unconditional or (
            bool(ends) and all(source.path in set(mark.info.path.lineage()) for _, mark in ends)
        )

    def _last_drop(self, block: MemoryObject, model: Model) -> Drop | None:
        machine = self.machine
        for drop in reversed(machine.drops):
            value, path = drop.pointer(), drop.path
            if not value.symbols & block.base.symbols or not self.reporter.was_taken(path, model):
                continue
            for condition, owner, _, _ in machine.objects.all_targets(value):
                if owner is block and evaluate(condition, model):
                    return drop
        return None
