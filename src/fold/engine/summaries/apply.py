"""Applies a callee's summary to the caller's state."""

from typing import final

from fold.engine import events
from fold.engine.memory import objects, resources, taint
from fold.engine.memory.contents import Unknown, fresh
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import FAR, Memory
from fold.engine.records import TraceStep
from fold.engine.summaries import summary
from fold.engine.summaries.summary import Node, Precondition, Summary, Write
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.rewriting import build
from fold.engine.symbolic.terms import Term, constant
from fold.engine.trace import CALL, Provenance, Site
from fold.ir import instructions as ir
from fold.ir.types import scalar


@final
class Instance:
    def __init__(self, memory: Memory, callee: Summary, name: str, arguments: list[Term]) -> None:
        self.memory = memory
        self.callee = callee
        self.arguments = arguments
        self._call = memory.position.site.step(f"calls `{name}`", CALL)
        self._nodes = callee.nodes
        self._terms: list[Term | None] = [None] * len(callee.nodes)
        self._new_objects: list[MemoryObject] = []

    def apply(self, takeable: list[Term]) -> Term | None:
        """The result. Everything is evaluated in the state before the call, then written.

        `takeable` are the arguments that the callee may change or take over, by their types.
        """
        memory, callee = self.memory, self.callee
        for precondition in callee.preconditions:
            self._judge(precondition)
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
        exits = [memory.state.path.branch(self.term(guard)) for guard in callee.exits]
        memory.journal.possible_exits += [path for path in exits if path is not None]
        self._continue_if(returns)
        self._note_creation([*(v for _, _, values in writes for v in values), result or terms.ZERO])
        for pointer in escapes + (takeable if callee.loses_arguments else []):
            memory.escape(pointer)
            self._touch(pointer)
        replaced = [base for write, base, _ in writes if write.replaced]
        for write, base, _ in writes:
            # Whoever overwrote a range of it may have gone on through the pointers in it.
            for _, obj, _, _ in memory.targets(base) if write.ranges or write.spans else ():
                for held in obj.holds if obj else ():
                    memory.escape(held)
                    replaced.append(held)
        if callee.changes_arguments:
            replaced += [argument for argument in self.arguments if argument.is_pointer]
        if callee.changes_world:
            memory.havoc_world(replaced)
        elif replaced:
            memory.havoc(memory.reachable(replaced))
        # A range may overlap another object's cell in the caller, and must not hide its pointer.
        for write, base, _ in writes:
            self._write_ranges(write, base)
        for write, base, values in writes:
            self._write_cells(write, base, values)
        for release, base, condition in releases:
            for reached, obj, _, _ in memory.targets(base):
                if obj is not None:
                    source = self._origin(release.trace)
                    source.pointer = base
                    resources.release(memory, obj, source, logic.both(reached, condition))
        return result

    def judge_plain_preconditions(self) -> None:
        for precondition in self.callee.preconditions:
            if self._nodes[precondition.guard].op == terms.CONSTANT:
                self._judge(precondition)

    def _continue_if(self, returns: Term) -> None:
        """What rules out a failure or bad input joins the guard, so callers learn of it too."""
        state = self.memory.state
        for part in returns.arguments if returns.op == terms.AND else (returns,):
            is_guard = part.sources & (terms.FAILURE | terms.UNTRUSTED)
            narrowed = state.path.branch(part) if is_guard else None
            if narrowed is None:
                self.memory.assume(part)
            else:
                state.path = narrowed

    def _note_creation(self, outputs: list[Term]) -> None:
        """A block that the callee allocated exists where a pointer to it comes out."""
        for output in outputs if self._new_objects else ():
            for condition, obj, _, _ in self.memory.objects.all_targets(output):
                if obj is not None and obj in self._new_objects:
                    obj.created = logic.either(obj.created, condition)

    def _touch(self, pointer: Term) -> None:
        for target in self.memory.objects.all_targets(pointer):
            if target.object is not None:
                target.object.kept_by_callee = True

    def _judge(self, precondition: Precondition) -> None:
        memory = self.memory
        about = tuple([self.term(index) for index in precondition.terms])
        is_plain = self._nodes[precondition.guard].op == terms.CONSTANT
        if not self._may_matter(precondition.kind, about, is_plain):
            return
        before = memory.state.path
        guarded = before.branch(self.term(precondition.guard))
        if guarded is None:
            return
        outer = memory.position.call_path
        memory.state.path, memory.position.call_path = guarded, outer or before
        memory.position.inner = (self._call, *precondition.trace)
        memory.events.emit(
            precondition.kind, about, precondition.name, precondition.detail, precondition.callee
        )
        memory.state.path, memory.position.call_path, memory.position.inner = before, outer, ()
        may_be_null = about[0].leaves & terms.NULL_LEAF or (
            is_plain and memory.without_offset(about[0]).op == terms.SYMBOL
        )
        if precondition.kind == events.ACCESS and may_be_null and about[1].low:
            is_object = logic.truth(memory.without_offset(about[0]))
            memory.assume(logic.either(logic.negate(self.term(precondition.guard)), is_object))

    def _may_matter(self, kind: str, about: tuple[Term, ...], is_plain: bool) -> bool:
        """Evaluating a guard is the costly part, so it waits until the operands look suspect."""
        memory, subject = self.memory, about[0]
        origin = subject.sources | about[-1].sources
        if kind == events.VALUE:
            return bool(subject.leaves & terms.UNDEFINED_LEAF) or (
                is_plain and origin == terms.CALLER_MEMORY
            )
        if kind != events.ACCESS:
            is_callers = not origin & ~terms.FROM_CALLER
            return not subject.depends_on_unknown or is_callers or subject.is_pointer
        if origin & terms.UNTRUSTED or (is_plain and not origin & ~terms.FROM_CALLER):
            return True
        for _, obj, offset, leaf in memory.targets(subject):
            if obj is None or obj in memory.state.released or leaf in memory.journal.tested:
                return True
            if obj.limits:
                return True
            if obj.extent is None or offset.depends_on_unknown or about[1].depends_on_unknown:
                continue
            if offset.low < 0 or offset.high + about[1].high > obj.extent.low:
                return True
        return False

    def _write_ranges(self, write: Write, base: Term) -> None:
        memory = self.memory
        for low, high in write.ranges:
            start, end = max(low, -FAR), min(high, FAR)
            memory.havoc_range(arithmetic.plus(base, start), constant(end - start), terms.UNKNOWN)
        for span in write.spans:
            source = self._origin(span.input, detail=span.input_kind) if span.input else None
            size = arithmetic.subtract(self.term(span.end), self.term(span.start))
            place = arithmetic.add(base, self.term(span.start))
            memory.havoc_range(place, size, terms.UNTRUSTED if source else terms.UNKNOWN, source)

    def _write_cells(self, write: Write, base: Term, values: list[Term]) -> None:
        for (offset, kind, _), value in zip(write.cells, values, strict=True):
            self.memory.store(arithmetic.plus(base, offset), scalar(kind), value)
            if value.is_pointer:
                self._touch(value)

    def _origin(
        self, trace: tuple[TraceStep, ...], failure: str = "", detail: str = ""
    ) -> Provenance:
        memory = self.memory
        site = Site(memory.position.frame, memory.position.at, (self._call, *trace))
        return memory.provenance_at(site, trace[-1].message, failure, detail)

    def term(self, index: int) -> Term:
        term = self._terms[index]
        if term is None:
            node = self._nodes[index]
            term = self._terms[index] = self._evaluate(node)
            if term.depends_on_unknown and node.belief is not None:
                source = self._origin(node.belief.trace, detail=node.belief.detail)
                source.is_belief, source.tests = True, node.belief.tests
                taint.label(self.memory, term, source, node.belief.bits)
        return term

    def _evaluate(self, node: Node) -> Term:
        memory, op = self.memory, node.op
        if op == terms.CONSTANT:
            return constant(node.value)
        if op == terms.MARK:
            leaf = node.numbers[0] & ~terms.CONSTANT_LEAF
            return terms.mark(node.value, leaf, self._origin(node.trace, node.text))
        if op == summary.ARGUMENT:
            if node.value < len(self.arguments):
                return self.arguments[node.value]
            return terms.symbol(0, memory.objects.highest_address, terms.IMPRECISE)
        if op == summary.STATIC:
            address = ir.FunctionAddress if node.value else ir.GlobalAddress
            return memory.statics.constant(address(node.text))
        if op == summary.LITERAL:
            return memory.statics.constant(ir.StringAddress(node.text.encode("latin-1")))
        if op == summary.FRESH:
            return self._fresh(node)
        indexes = node.arguments
        if op == terms.ITE:
            taken = memory.state.path.decide(self.term(indexes[0]))
            if taken is not None:
                return self.term(indexes[1 if taken else 2])
        arguments = [self.term(index) for index in indexes]
        if op == summary.LOADED:
            kind, is_element = scalar(node.text), node.value
            most = 2 if kind.is_pointer else 6
            if (
                len(memory.objects.all_targets(arguments[0])) > most
                and arguments[0].depends_on_unknown
            ):
                return fresh(kind, terms.IMPRECISE)  # choices of choices multiply
            value = memory.load(arguments[0], kind)
            if is_element:
                memory.journal.elements.add(value)
            for obj in memory.objects_of(arguments[0]) if is_element else ():
                if obj.input is not None:
                    taint.label_element(memory, value, obj.input, "")
            return value
        if op == summary.LENGTH:
            length = memory.string_length(arguments[0], node.value)
            return arithmetic.operate(terms.DIVIDE, length, constant(node.value))
        if op == summary.NEW:
            return self._new_object(node, arguments)
        return build(op, arguments, node.value, node.numbers)

    def _fresh(self, node: Node) -> Term:
        low, high, is_pointer, is_condition = node.numbers
        origin = node.value
        is_failure = origin == terms.FAILURE
        source = None
        if node.trace:
            source = self._origin(node.trace, node.text if is_failure else "", node.text)
        if origin == terms.UNINITIALIZED and source is not None:
            return terms.undefined(low, high, source)
        term = terms.symbol(low, high, origin, source)
        term.is_pointer = bool(is_pointer)
        if is_failure:
            self.memory.journal.failures.append(logic.truth(term))
        return logic.truth(term) if is_condition else term

    def _new_object(self, node: Node, extent: list[Term]) -> Term:
        memory = self.memory
        size = extent[0] if extent else None
        is_zeroed = node.value == summary.ZEROED
        created = memory.allocate(objects.HEAP, "", size, node.trace[-1].message, is_zeroed)
        created.provenance = self._origin(node.trace)
        if node.value == summary.OPAQUE:
            created.initial = Unknown(terms.UNKNOWN, created.holds)
        created.family = node.text
        created.base.low, created.base.high = node.numbers
        created.base.depends_on_unknown = node.numbers[0] < terms.LOWEST_ADDRESS  # a descriptor
        created.created = terms.FALSE
        self._new_objects.append(created)
        return created.base
