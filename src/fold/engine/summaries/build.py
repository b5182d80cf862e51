"""Turns the final state of a function into its summary."""

from collections import Counter
from typing import Final, final

from fold.engine import limits
from fold.engine.memory import objects, taint
from fold.engine.memory.contents import (
    Filled,
    Footprint,
    Loaded,
    Span,
    Text,
    Uninitialized,
    Unknown,
    read_at,
)
from fold.engine.memory.marks import failure_behind, marked_cases
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.state import State
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import Measured
from fold.engine.summaries import summary
from fold.engine.summaries.preconditions import PLAIN_OPAQUE, Pending, PreconditionLog, distance
from fold.engine.summaries.summary import (
    Belief,
    Node,
    Precondition,
    Release,
    Stretch,
    Summary,
    Write,
)
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import add
from fold.engine.symbolic.terms import SYMBOL, Term
from fold.engine.trace import Provenance

# Of a value with nothing to report: further off, or right behind an argument.
_DEEPEST_IRRELEVANT: Final = 3, 8


@final
class Summarizer:
    def __init__(self, memory: Memory, parameters: list[Term], cost: int) -> None:
        self.memory = memory
        self.summary = Summary(cost)
        self._parameters = {term: index for index, term in enumerate(parameters)}
        self._indexes: dict[Term, int] = {}
        self._new_objects: list[MemoryObject] = []
        self._allowance = 0
        self._lost_input = False
        self._lost_pointer = False
        self._lost_symbols = 0

    def finish(self, final: State | None, has_result: bool, log: PreconditionLog) -> Summary:
        memory, result = self.memory, self.summary
        guarded = _with_guards(log, final)
        # These take few nodes and say most, so they come before effects use up the room.
        self._export_preconditions([it for it in guarded if _is_plain(*it)])
        if final is not None:
            memory.state = final
            if has_result:
                result.result = self.export(final.path.simplify(final.registers[0]))
            self._lost_symbols = 0
            result.returns = self.export(self._returns(final))
            doubted = terms.symbols_in(self._lost_symbols)
            result.changes_world = (
                final.contents(memory.statics.world) is not memory.statics.world.initial
            )
            self._export_effects(final)
            for symbol in doubted:
                if symbol.sources == terms.FAILURE and symbol in self._indexes:
                    # What was dropped may say that it does not return after this failure.
                    node = result.nodes[self._indexes[symbol]]
                    node.value, node.trace = terms.IMPRECISE, ()
        if self._lost_input:
            # What was dropped may be the very test that made the input safe.
            for node in result.nodes:
                if node.op == summary.FRESH and node.value == terms.UNTRUSTED:
                    node.value, node.trace = terms.IMPRECISE, ()
                node.belief = None
        self._export_preconditions([it for it in guarded if not _is_plain(*it)])
        near = [
            path
            for path in memory.journal.possible_exits
            if path.length <= 4 * limits.CONDITION_NODES.value
        ]
        exits = dict.fromkeys(logic.all_of(path.literals()) for path in near)
        reportable = [
            guard
            for guard in exits
            if guard is terms.TRUE or guard.sources & (terms.FAILURE | terms.PARAMETER)
        ]
        result.exits = [
            self.export(guard, limits.CONDITION_NODES.value)
            for guard in limits.SUMMARY_EXITS.cut(reportable)
        ]
        result.read_globals = [obj.symbol for obj in memory.statics.variables()]
        return result

    def _returns(self, final: State) -> Term:
        """A loop's last iteration does not go round again: it tries until the failures end."""
        result, parts = final.registers[0], final.path.literals()
        if result.leaves & terms.NULL_LEAF and result.sources & terms.FAILURE:
            for path, condition in self.memory.journal.assumptions:
                again = logic.all_of(path.literals()) if condition is terms.FALSE else terms.FALSE
                if again.sources & terms.FAILURE and again.symbols & result.symbols:
                    parts.append(logic.negate(again))
        return logic.all_of(parts)

    def export(self, term: Term, allowance: int = limits.TERM_NODES.value) -> int:
        limits.SUMMARY_NODES.is_reached_by(len(self.summary.nodes))
        self._allowance = min(allowance, limits.SUMMARY_NODES.value - len(self.summary.nodes))
        return self._export(term)

    def _export(self, term: Term) -> int:
        index = self._indexes.get(term)
        if index is None:
            node = self._node(term)
            index = self._indexes[term] = len(self.summary.nodes)
            self.summary.nodes.append(node)
        return index

    def _node(self, term: Term) -> Node:
        if term.op == terms.CONSTANT:
            return Node(terms.CONSTANT, value=term.value)
        if term.op == terms.MARK:
            source: Provenance = term.info
            failure = failure_behind(source, self.memory.journal.failures)
            return Node(terms.MARK, (), term.value, (term.leaves,), failure, tuple(source.trace()))
        if term.op == SYMBOL:
            return self._symbol(term)
        is_skeleton = term.op in (terms.NOT, terms.AND, terms.ITE)
        self._allowance -= 1
        if self._allowance < 0 and term.op != terms.NOT and term.depth > 1:
            limits.TERM_NODES.hit()
            self._lost_input |= bool(term.sources & terms.UNTRUSTED)
            self._lost_symbols |= term.symbols
            if term.is_pointer or (term.sources & terms.ADDRESS and not term.is_condition):
                self.summary.loses_arguments = self._lost_pointer = True
            return self._fresh(term, terms.IMPRECISE)
        is_foreign_to_caller = (
            term.depth > 1 and not is_skeleton and not term.sources & ~PLAIN_OPAQUE
        )
        if is_foreign_to_caller or (
            term.depends_on_unknown
            and term.depth > 4
            and term.op == terms.SUM
            and not term.sources & terms.REPORTABLE
        ):
            is_lost = term.sources & (terms.IMPRECISE | terms.FROM_CALLER)
            return self._fresh(term, terms.IMPRECISE if is_lost else terms.UNKNOWN)
        arguments = tuple([self._export(argument) for argument in term.arguments])
        return Node(term.op, arguments, term.value, term.coefficients)

    def _fresh(self, term: Term, origin: int) -> Node:
        node = Node(
            summary.FRESH,
            (),
            origin,
            (term.low, term.high, int(term.is_pointer), int(term.is_condition)),
        )
        if term.op == SYMBOL and type(term.info) is Provenance and origin != terms.IMPRECISE:
            node.trace, node.text = tuple(term.info.trace()), term.info.failure or term.info.detail
        return node

    def _symbol(self, term: Term) -> Node:
        was = self.memory.journal.labelled.get(term)
        if was is None:
            return self._plain_symbol(term, term.info)
        is_callers = type(was[1]) is Loaded or type(was[1]) is Measured or was[0] == terms.PARAMETER
        node = self._plain_symbol(term, was[1]) if is_callers else self._fresh(term, terms.UNKNOWN)
        source: Provenance = term.info
        # A caller knows better what its own buffer holds.
        if source.detail != taint.ARGUMENT and was[0] != terms.PARAMETER:
            node.belief = Belief(
                tuple(source.trace()),
                source.detail,
                source.tests,
                self.memory.journal.widths.get(term, 0),
            )
        return node

    def _plain_symbol(self, term: Term, info: object) -> Node:
        if term in self._parameters:
            return Node(summary.ARGUMENT, value=self._parameters[term])
        if type(info) is Loaded:
            self._allowance += 2
            place, is_element = (
                self._place(info.base, info.offset),
                term in self.memory.journal.elements,
            )
            return Node(
                summary.LOADED,
                (place,),
                int(is_element),
                text=info.kind.name,
            )
        if type(info) is Measured:
            return Node(summary.LENGTH, (self._place(info.base, info.offset),), info.width)
        if type(info) is MemoryObject:
            return self._address(term, info)
        if term.sources & (terms.COUNTER | terms.FROM_CALLER):
            return self._fresh(term, terms.IMPRECISE)
        return self._fresh(term, term.sources)

    def _place(self, base: Term, offset: Term) -> int:
        """Which object is read matters more than where in it."""
        is_irrelevant = (
            offset.depth > _DEEPEST_IRRELEVANT[0] and not offset.sources & terms.REPORTABLE
        )
        return self._export(add(base, terms.abstracted(offset) if is_irrelevant else offset))

    def _address(self, term: Term, obj: MemoryObject) -> Node:
        if obj.symbol:
            return Node(summary.STATIC, text=obj.symbol, value=int(obj.kind == objects.FUNCTION))
        if type(obj.initial) is Text:
            return Node(summary.LITERAL, text=obj.initial.data.decode("latin-1"))
        if (
            obj.kind != objects.HEAP
            or obj.provenance is None
            or limits.SUMMARY_OBJECTS.is_reached_by(len(self._new_objects))
        ):
            if obj.kind == objects.HEAP and obj.holds:  # what it points to is still within reach
                self.summary.loses_arguments = self._lost_pointer = True
            return self._fresh(term, terms.UNKNOWN)
        self._new_objects.append(obj)
        extent = () if obj.extent is None else (self._export(obj.extent),)
        fillings: dict[type, int] = {Uninitialized: summary.UNSET, Filled: summary.ZEROED}
        filling = fillings.get(type(obj.initial), summary.OPAQUE)
        trace = tuple(obj.provenance.trace())
        return Node(summary.NEW, extent, filling, (term.low, term.high), obj.family, trace)

    def _is_callers(self, obj: MemoryObject) -> bool:
        return obj.kind == objects.GLOBAL or (
            obj.kind == objects.FOREIGN and not obj.base.sources & ~terms.FROM_CALLER
        )

    def _export_effects(self, final: State) -> None:
        result = self.summary
        written = {
            obj: Footprint(contents, obj.initial)
            for obj, contents in final.layers.items()
            if contents is not obj.initial and (self._is_callers(obj) or _is_lost(obj))
        }
        # What the arguments point to comes first, in case there is no room for all.
        for obj in sorted(written, key=lambda obj: distance(obj.base)):
            if _is_lost(obj):
                result.changes_arguments = True
            elif obj.kind == objects.GLOBAL and result.changes_world and not written[obj].cells:
                continue  # the caller forgets every global anyway
            elif not self._is_covered(obj, written) or obj.pointer_offsets:
                self._export_write(obj, final, written[obj], self._is_covered(obj, written))
        for obj in self.memory.objects.foreign.values():
            if self._is_callers(obj):
                self._export_releases(obj, final)
                if obj.is_shared and not self._is_covered(obj, written):
                    result.escapes.append(self.export(obj.base))
            elif _is_lost(obj) and (obj in final.released or obj.is_shared):
                result.changes_arguments = result.loses_arguments = True
        for obj in self._new_objects:  # the list grows as their contents are exported
            if final.contents(obj) is not obj.initial:
                self._export_write(obj, final, Footprint(final.contents(obj), obj.initial))
            self._export_releases(obj, final)
        for obj in self._new_objects:
            if final.escaped.get(obj, terms.FALSE) is not terms.FALSE or self._lost_pointer:
                result.escapes.append(self.export(obj.base))

    def _is_covered(self, obj: MemoryObject, written: dict[MemoryObject, Footprint]) -> bool:
        """The caller forgets it anyway, since it is reached through an object that is replaced."""
        while type(obj.base.info) is Loaded:
            obj = self.memory.objects.behind(obj.base.info.base)
            if obj in written and written[obj].replaced:
                return True
        return False

    def _export_write(
        self, obj: MemoryObject, final: State, written: Footprint, is_covered: bool = False
    ) -> None:
        result, contents = self.summary, final.contents(obj)
        if limits.SUMMARY_WRITES.is_reached_by(len(result.writes)) and not obj.is_new:
            result.changes_arguments = result.loses_arguments = result.changes_world = True
            self._lost_pointer |= bool(obj.pointer_offsets)
            return
        is_havocked = written.replaced or is_covered
        deepest = _DEEPEST_IRRELEVANT[obj.base.sources == terms.PARAMETER]
        cells: list[tuple[int, str, int]] = []
        exact = [
            span
            for span in written.spans
            if not (span.start.sources | span.end.sources) & ~terms.FROM_CALLER
        ]
        exact = limits.SUMMARY_SPANS.cut(exact)
        ranges = sorted((Counter(written.ranges) - Counter((s.low, s.high) for s in exact)).keys())
        for offset, kind in written.cells.items():
            # A read may go through a layer for each cell, so none is made that cannot be kept.
            is_wanted = is_havocked or len(cells) < limits.SUMMARY_CELLS.value
            value = (
                final.path.simplify(contents.read(read_at(offset, kind)))
                if is_wanted
                else terms.ZERO
            )
            may_be_null = value.leaves & terms.NULL_LEAF and value.depth < _DEEPEST_IRRELEVANT[1]
            if not (value.sources & terms.REPORTABLE or may_be_null):
                if is_havocked and (value.depends_on_unknown or value.depth > deepest):
                    continue
                value = terms.abstracted(value) if value.depth > deepest else value
            if not limits.SUMMARY_CELLS.is_reached_by(len(cells)):
                cells.append((offset, kind.name, self.export(value)))
            else:
                ranges.append((offset, offset + kind.size))
                result.loses_arguments |= kind.is_pointer
                self._lost_pointer |= kind.is_pointer
        if is_covered and not cells:
            return
        if len(ranges) > 4:
            ranges = [(min(low for low, _ in ranges), max(high for _, high in ranges))]
        spans = [self._stretch(span) for span in reversed(exact)]
        result.writes.append(Write(self.export(obj.base), cells, ranges, written.replaced, spans))

    def _stretch(self, span: Span) -> Stretch:
        stretch = Stretch(self.export(span.start), self.export(span.end))
        source = span.source.source if type(span.source) is Unknown else None
        if source is not None:
            stretch.input, stretch.input_kind = tuple(source.trace()), source.detail
        return stretch

    def _export_releases(self, obj: MemoryObject, final: State) -> None:
        status = final.released.get(obj)
        for condition, mark in marked_cases(status, final.path) if status else ():
            trace = tuple(mark.info.trace())
            self.summary.releases.append(
                Release(self.export(obj.base), self.export(condition), trace)
            )

    def _export_preconditions(self, guarded: list[tuple[Pending, Term]]) -> None:
        for (event, _, site), guard in guarded:
            if (
                guard.sources & terms.IMPRECISE
                or len(self.summary.nodes)
                > limits.SUMMARY_NODES.value - limits.CONDITION_NODES.value
            ):
                limits.LOST_PRECONDITION.hit()
                continue
            self.summary.preconditions.append(
                Precondition(
                    event.kind,
                    [self.export(term, limits.CONDITION_NODES.value) for term in event.terms],
                    self.export(guard, limits.CONDITION_NODES.value),
                    event.name,
                    event.detail,
                    event.callee,
                    tuple(site.trace("", "fault")),
                )
            )


def _with_guards(log: PreconditionLog, final: State | None) -> list[tuple[Pending, Term]]:
    """A lost value that decides only whether it returns, as in an assertion, is left out."""
    certain = {it for it in final.path.literals() if it.sources & terms.IMPRECISE} if final else ()
    found = []
    for pending in log.chosen():
        about, literals = terms.mask_of(pending.event.terms), pending.path.literals()
        guard = logic.all_of(it for it in literals if it not in certain or it.symbols & about)
        found.append((pending, guard))
    return found


def _is_plain(pending: Pending, guard: Term) -> bool:
    sources = guard.sources | pending.event.terms[0].sources | pending.event.terms[-1].sources
    return sources == terms.PARAMETER and guard.depth < _DEEPEST_IRRELEVANT[0]


def _is_lost(obj: MemoryObject) -> bool:
    """It is behind a pointer that was widened, and so may be any object of the caller."""
    return obj.kind == objects.FOREIGN and bool(obj.base.sources & terms.IMPRECISE)
