"""Applies a callee's summary to the caller's state."""

from typing import final

from fold.engine import arithmetic, events, logic, objects, summary, terms
from fold.engine.contents import Unknown, fresh
from fold.engine.machine import FAR, Machine
from fold.engine.notes import Note
from fold.engine.objects import MemoryObject
from fold.engine.rewriting import build
from fold.engine.sites import CALL, Origin, Site
from fold.engine.state import PathEnded
from fold.engine.summary import Node, Obligation, Summary, Write
from fold.engine.terms import Term, constant
from fold.ir import instructions as ir
from fold.ir.types import scalar


@final
class Instance:
    def __init__(self, machine: Machine, callee: Summary, name: str, arguments: list[Term]) -> None:
        self.machine = machine
        self.callee = callee
        self.arguments = arguments
        self._call = machine.site.note(f"calls `{name}`", CALL)
        self._terms: dict[int, Term] = {}
        self._new_objects: list[MemoryObject] = []

    def apply(self, takeable: list[Term]) -> Term | None:
        """The result. Everything is evaluated in the state before the call, then written.

        `takeable` are the arguments that the callee may change or take over, by their types.
        """
        machine, callee = self.machine, self.callee
        for obligation in callee.obligations:
            self._judge(obligation)
        if callee.returns is None:
            raise PathEnded
        result = None if callee.result is None else self.term(callee.result)
        returns = self.term(callee.returns)
        writes = [
            (write, self.term(write.base), [self.term(cell[2]) for cell in write.cells])
            for write in callee.writes
        ]
        releases = [(r, self.term(r.base), self.term(r.condition)) for r in callee.releases]
        escapes = [self.term(index) for index in callee.escapes]
        for span in [span for write in callee.writes for span in write.spans]:
            self.term(span.start)  # now, since the writes may change what they are read from
            self.term(span.end)
        exits = [machine.state.path.branch(self.term(guard)) for guard in callee.exits]
        machine.possible_exits += [path for path in exits if path is not None]
        self._continue_if(returns)
        self._note_creation([*(v for _, _, values in writes for v in values), result or terms.ZERO])
        for pointer in escapes + (takeable if callee.loses_arguments else []):
            machine.escape(pointer)
            self._touch(pointer)
        replaced = [base for write, base, _ in writes if write.replaced]
        for write, base, _ in writes:
            # Whoever overwrote a range of it may have gone on through the pointers in it.
            for _, owner, _, _ in machine.targets(base) if write.ranges or write.spans else ():
                for held in owner.holds if owner else ():
                    machine.escape(held)
                    replaced.append(held)
        if callee.changes_arguments:
            replaced += [argument for argument in self.arguments if argument.is_pointer]
        if callee.changes_world:
            machine.havoc_world(replaced)
        elif replaced:
            machine.havoc(machine.reachable(replaced))
        for write, base, values in writes:
            self._write(write, base, values)
        for release, base, condition in releases:
            for reached, owner, _, _ in machine.targets(base):
                if owner is not None:
                    source = self._origin(release.story)
                    machine.release(owner, source, logic.both(reached, condition))
        return result

    def _continue_if(self, returns: Term) -> None:
        """What rules out a failure or bad input joins the guard, so callers learn of it too."""
        state = self.machine.state
        for part in returns.arguments if returns.op == terms.ALL else (returns,):
            is_guard = part.origin & (terms.FAILURE | terms.UNTRUSTED)
            narrowed = state.path.branch(part) if is_guard else None
            if narrowed is None:
                self.machine.assume(part)
            else:
                state.path = narrowed

    def _note_creation(self, outputs: list[Term]) -> None:
        """A block that the callee allocated exists where a pointer to it comes out."""
        for output in outputs if self._new_objects else ():
            for condition, owner, _, _ in self.machine.objects.all_targets(output):
                if owner is not None and owner in self._new_objects:
                    owner.created = logic.either(owner.created, condition)

    def _touch(self, pointer: Term) -> None:
        for target in self.machine.objects.all_targets(pointer):
            if target.object is not None:
                target.object.kept_by_callee = True

    def _judge(self, obligation: Obligation) -> None:
        machine = self.machine
        about = tuple([self.term(index) for index in obligation.terms])
        is_plain = self.callee.nodes[obligation.guard].op == terms.CONSTANT
        if not self._may_matter(obligation.kind, about, is_plain):
            return
        before = machine.state.path
        guarded = before.branch(self.term(obligation.guard))
        if guarded is None:
            return
        outer = machine.call_path
        machine.state.path, machine.call_path = guarded, outer or before
        machine.inner = (self._call, *obligation.story)
        machine.announce(
            obligation.kind, about, obligation.name, obligation.detail, obligation.callee
        )
        machine.state.path, machine.call_path, machine.inner = before, outer, ()
        may_be_null = about[0].leaves & terms.NULL_LEAF or (
            is_plain and about[0].op == terms.SYMBOL
        )
        if obligation.kind == events.ACCESS and may_be_null and about[1].low:
            is_object = logic.truth(machine.without_offset(about[0]))
            machine.assume(logic.either(logic.negate(self.term(obligation.guard)), is_object))

    def _may_matter(self, kind: str, about: tuple[Term, ...], is_plain: bool) -> bool:
        """Evaluating a guard is the costly part, so it waits until the operands look suspect."""
        machine, subject = self.machine, about[0]
        origin = subject.origin | about[-1].origin
        if kind == events.VALUE:
            return bool(subject.leaves & terms.UNDEFINED_LEAF) or (
                is_plain and origin == terms.CALLER_MEMORY
            )
        if kind != events.ACCESS:
            return not subject.is_veiled or not origin & ~terms.INPUT or subject.is_pointer
        if origin & terms.UNTRUSTED or (is_plain and not origin & ~terms.INPUT):
            return True
        for _, owner, offset, leaf in machine.targets(subject):
            if owner is None or owner in machine.state.released or leaf in machine.tested:
                return True
            if owner.extent is None or offset.is_veiled or about[1].is_veiled:
                continue
            if offset.low < 0 or offset.high + about[1].high > owner.extent.low:
                return True
        return False

    def _write(self, write: Write, base: Term, values: list[Term]) -> None:
        machine = self.machine
        for low, high in write.ranges:
            start, end = max(low, -FAR), min(high, FAR)
            machine.scramble(arithmetic.plus(base, start), constant(end - start), terms.UNKNOWN)
        for span in write.spans:
            source = self._origin(span.input, detail=span.input_kind) if span.input else None
            size = arithmetic.subtract(self.term(span.end), self.term(span.start))
            place = arithmetic.add(base, self.term(span.start))
            machine.scramble(place, size, terms.UNTRUSTED if source else terms.UNKNOWN, source)
        for (offset, kind, _), value in zip(write.cells, values, strict=True):
            machine.store(arithmetic.plus(base, offset), scalar(kind), value)
            if value.is_pointer:
                self._touch(value)

    def _origin(self, story: tuple[Note, ...], failure: str = "", detail: str = "") -> Origin:
        machine = self.machine
        site = Site(machine.frame, machine.at, (self._call, *story))
        return machine.origin_at(site, story[-1].message, failure, detail)

    def term(self, index: int) -> Term:
        term = self._terms.get(index)
        if term is None:
            term = self._terms[index] = self._evaluate(self.callee.nodes[index])
        return term

    def _evaluate(self, node: Node) -> Term:
        machine, op = self.machine, node.op
        if op == terms.CONSTANT:
            return constant(node.value)
        if op == terms.MARK:
            leaf = node.numbers[0] & ~terms.CONSTANT_LEAF
            return terms.mark(node.value, leaf, self._origin(node.story, node.text))
        if op == summary.ARGUMENT:
            if node.value < len(self.arguments):
                return self.arguments[node.value]
            return terms.symbol(0, machine.objects.highest_address, terms.IMPRECISE)
        if op == summary.STATIC:
            address = ir.FunctionAddress if node.value else ir.GlobalAddress
            return machine.constant(address(node.text))
        if op == summary.LITERAL:
            return machine.constant(ir.StringAddress(node.text.encode("latin-1")))
        if op == summary.FRESH:
            return self._fresh(node)
        if op == terms.CHOICE:
            taken = machine.state.path.decide(self.term(node.arguments[0]))
            if taken is not None:
                return self.term(node.arguments[1 if taken else 2])
        arguments = [self.term(index) for index in node.arguments]
        if op == summary.LOADED:
            most = 2 if node.text[0] == "p" else 6
            if len(machine.objects.all_targets(arguments[0])) > most and arguments[0].is_veiled:
                return fresh(scalar(node.text), terms.IMPRECISE)  # choices of choices multiply
            return machine.load(arguments[0], scalar(node.text))
        if op == summary.LENGTH:
            length = machine.string_length(arguments[0], node.value)
            return arithmetic.operate(terms.DIVIDE, length, constant(node.value))
        if op == summary.NEW:
            return self._new_object(node, arguments)
        return build(op, arguments, node.value, node.numbers)

    def _fresh(self, node: Node) -> Term:
        low, high = node.numbers[:2]
        is_pointer, is_condition = bool(node.numbers[2]), bool(node.numbers[3])
        is_failure = node.value == terms.FAILURE
        source = None
        if node.story:
            source = self._origin(node.story, node.text if is_failure else "", node.text)
        if node.value == terms.GARBAGE and source is not None:
            return terms.undefined(low, high, source)
        term = terms.symbol(low, high, node.value, source)
        term.is_pointer = bool(is_pointer)
        if is_failure:
            self.machine.failures.append(logic.truth(term))
        return logic.truth(term) if is_condition else term

    def _new_object(self, node: Node, extent: list[Term]) -> Term:
        machine = self.machine
        size = extent[0] if extent else None
        is_zeroed = node.value == summary.ZEROED
        created = machine.allocate(objects.HEAP, "", size, node.story[-1].message, is_zeroed)
        created.origin = self._origin(node.story)
        if node.value == summary.OPAQUE:
            created.initial = Unknown(terms.UNKNOWN, created.holds)
        created.family = node.text
        created.base.low, created.base.high = node.numbers
        created.base.is_veiled = node.numbers[0] < terms.LOWEST_ADDRESS  # a descriptor
        created.created = terms.FALSE
        self._new_objects.append(created)
        return created.base
