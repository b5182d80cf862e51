"""Turns the final state of a function into its summary."""

from collections import Counter
from typing import Final, NamedTuple, final

from fold.engine import events, logic, objects, summary, terms
from fold.engine.arithmetic import add
from fold.engine.contents import (
    Filled,
    Footprint,
    Loaded,
    Span,
    Text,
    Uninitialized,
    Unknown,
    read_at,
)
from fold.engine.events import Event
from fold.engine.machine import Machine
from fold.engine.objects import MemoryObject
from fold.engine.origins import failure_behind, marked_cases
from fold.engine.paths import Path
from fold.engine.sites import Origin, Site
from fold.engine.state import State
from fold.engine.strings import Measured
from fold.engine.summary import Node, Obligation, Release, Stretch, Summary, Write
from fold.engine.terms import SYMBOL, Term

_TERM_NODES: Final = 80  # new nodes that one term may add
_GUARD_NODES: Final = 30
_ALL_NODES: Final = 400
_MOST_WRITES: Final = 12
_MOST_SPANS: Final = 3
_MOST_NEW_OBJECTS: Final = 6
_MOST_EXITS: Final = 3
_MOST_CELLS: Final = 20
# Of a value with nothing to report: further off, or right behind an argument.
_DEEPEST_DULL: Final = 3, 8
_MOST_OBLIGATIONS: Final = 24
_PLAIN_OPAQUE: Final = terms.UNKNOWN | terms.IMPRECISE | terms.COUNTER


class Pending(NamedTuple):
    """An event that a caller may have to answer for."""

    event: Event
    path: Path
    site: Site


@final
class ObligationLog:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.pending: dict[tuple[str, tuple[Term, ...]], Pending] = {}
        for kind in events.OBLIGATIONS:
            machine.listeners[kind].append(self._record)

    def _record(self, event: Event) -> None:
        origin = event.terms[0].origin | event.terms[-1].origin
        if not origin & terms.INPUT or origin & _PLAIN_OPAQUE:
            return
        key = event.kind, event.terms
        if key not in self.pending:
            self.pending[key] = Pending(event, self.machine.state.path, self.machine.site)


@final
class Summarizer:
    def __init__(self, machine: Machine, parameters: list[Term], cost: int) -> None:
        self.machine = machine
        self.summary = Summary(cost)
        self._parameters = {term: index for index, term in enumerate(parameters)}
        self._indexes: dict[Term, int] = {}
        self._new_objects: list[MemoryObject] = []
        self._allowance = 0
        self._lost_input = False
        self._lost_pointer = False
        self._lost_symbols = 0

    def finish(self, final: State | None, has_result: bool, log: ObligationLog) -> Summary:
        machine, result = self.machine, self.summary
        if final is not None:
            machine.state = final
            if has_result:
                result.result = self.export(final.path.simplify(final.registers[0]))
            self._lost_symbols = 0
            result.returns = self.export(self._returns(final))
            doubted = terms.symbols_in(self._lost_symbols)
            result.changes_world = final.contents(machine.world) is not machine.world.initial
            self._export_effects(final)
            for symbol in doubted:
                if symbol.origin == terms.FAILURE and symbol in self._indexes:
                    # What was dropped may say that it does not return after this failure.
                    node = result.nodes[self._indexes[symbol]]
                    node.value, node.story = terms.IMPRECISE, ()
        if self._lost_input:
            # What was dropped may be the very test that made the input safe.
            for node in result.nodes:
                if node.op == summary.FRESH and node.value == terms.UNTRUSTED:
                    node.value, node.story = terms.IMPRECISE, ()
        self._export_obligations(log)
        near = [path for path in machine.possible_exits if path.length <= 4 * _GUARD_NODES]
        exits = dict.fromkeys(logic.all_of(path.literals()) for path in near)
        telling = [
            guard
            for guard in exits
            if guard is terms.TRUE or guard.origin & (terms.FAILURE | terms.PARAMETER)
        ]
        result.exits = [self.export(guard, _GUARD_NODES) for guard in telling[:_MOST_EXITS]]
        result.read_globals = [
            owner.symbol
            for owner in machine.statics.values()
            if owner.kind == objects.GLOBAL and not owner.is_constant
        ]
        return result

    def _returns(self, final: State) -> Term:
        """A loop's last turn does not go round again: it tries until the failures end."""
        result, parts = final.registers[0], final.path.literals()
        if result.leaves & terms.NULL_LEAF and result.origin & terms.FAILURE:
            for path, condition in self.machine.assumptions:
                again = logic.all_of(path.literals()) if condition is terms.FALSE else terms.FALSE
                if again.origin & terms.FAILURE and again.symbols & result.symbols:
                    parts.append(logic.negate(again))
        return logic.all_of(parts)

    def export(self, term: Term, allowance: int = _TERM_NODES) -> int:
        self._allowance = min(allowance, _ALL_NODES - len(self.summary.nodes))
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
            source: Origin = term.info
            failure = failure_behind(source, self.machine.failures)
            return Node(terms.MARK, (), term.value, (term.leaves,), failure, tuple(source.story()))
        if term.op == SYMBOL:
            return self._symbol(term)
        is_skeleton = term.op in (terms.NOT, terms.ALL, terms.CHOICE)
        self._allowance -= 1
        if self._allowance < 0 and term.op != terms.NOT and term.depth > 1:
            self._lost_input |= bool(term.origin & terms.UNTRUSTED)
            self._lost_symbols |= term.symbols
            if term.is_pointer or (term.origin & terms.ADDRESS and not term.is_condition):
                self.summary.loses_arguments = self._lost_pointer = True
            return self._fresh(term, terms.IMPRECISE)
        is_foreign_to_caller = (
            term.depth > 1 and not is_skeleton and not term.origin & ~_PLAIN_OPAQUE
        )
        if is_foreign_to_caller or (
            term.is_veiled
            and term.depth > 4
            and term.op == terms.SUM
            and not term.origin & terms.TELLING
        ):
            is_lost = term.origin & (terms.IMPRECISE | terms.INPUT)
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
        if term.op == SYMBOL and type(term.info) is Origin and origin != terms.IMPRECISE:
            node.story, node.text = tuple(term.info.story()), term.info.failure or term.info.detail
        return node

    def _symbol(self, term: Term) -> Node:
        info = term.info
        if term in self._parameters:
            return Node(summary.ARGUMENT, value=self._parameters[term])
        if type(info) is Loaded:
            self._allowance += 2
            return Node(summary.LOADED, (self._place(info.base, info.offset),), text=info.kind.name)
        if type(info) is Measured:
            return Node(summary.LENGTH, (self._place(info.base, info.offset),), info.width)
        if type(info) is MemoryObject:
            return self._address(term, info)
        if term.origin & (terms.COUNTER | terms.INPUT):
            return self._fresh(term, terms.IMPRECISE)
        return self._fresh(term, term.origin)

    def _place(self, base: Term, offset: Term) -> int:
        """Which object is read matters more than where in it."""
        is_dull = offset.depth > _DEEPEST_DULL[0] and not offset.origin & terms.TELLING
        return self._export(add(base, terms.blurred(offset) if is_dull else offset))

    def _address(self, term: Term, owner: MemoryObject) -> Node:
        if owner.symbol:
            return Node(
                summary.STATIC, text=owner.symbol, value=int(owner.kind == objects.FUNCTION)
            )
        if type(owner.initial) is Text:
            return Node(summary.LITERAL, text=owner.initial.data.decode("latin-1"))
        if (
            owner.kind != objects.HEAP
            or owner.origin is None
            or len(self._new_objects) >= _MOST_NEW_OBJECTS
        ):
            return self._fresh(term, terms.UNKNOWN)
        self._new_objects.append(owner)
        extent = () if owner.extent is None else (self._export(owner.extent),)
        fillings: dict[type, int] = {Uninitialized: summary.UNSET, Filled: summary.ZEROED}
        filling = fillings.get(type(owner.initial), summary.OPAQUE)
        story = tuple(owner.origin.story())
        return Node(summary.NEW, extent, filling, (term.low, term.high), owner.family, story)

    def _is_callers(self, owner: MemoryObject) -> bool:
        return owner.kind == objects.GLOBAL or (
            owner.kind == objects.FOREIGN and not owner.base.origin & ~terms.INPUT
        )

    def _export_effects(self, final: State) -> None:
        result = self.summary
        written = {
            owner: Footprint(contents, owner.initial)
            for owner, contents in final.memory.items()
            if contents is not owner.initial and (self._is_callers(owner) or _is_lost(owner))
        }
        # What the arguments point to comes first, in case there is no room for all.
        for owner in sorted(written, key=lambda owner: _distance(owner.base)):
            if _is_lost(owner):
                result.changes_arguments = True
            elif owner.kind == objects.GLOBAL and result.changes_world and not written[owner].cells:
                continue  # the caller forgets every global anyway
            elif not self._is_covered(owner, written) or owner.pointer_offsets:
                self._export_write(owner, final, written[owner], self._is_covered(owner, written))
        for owner in self.machine.objects.foreign.values():
            if self._is_callers(owner):
                self._export_releases(owner, final)
                if owner.is_shared and not self._is_covered(owner, written):
                    result.escapes.append(self.export(owner.base))
            elif _is_lost(owner) and (owner in final.released or owner.is_shared):
                result.changes_arguments = result.loses_arguments = True
        for owner in self._new_objects:  # the list grows as their contents are exported
            if final.contents(owner) is not owner.initial:
                self._export_write(owner, final, Footprint(final.contents(owner), owner.initial))
            self._export_releases(owner, final)
            if final.escaped.get(owner, terms.FALSE) is not terms.FALSE or self._lost_pointer:
                result.escapes.append(self.export(owner.base))

    def _is_covered(self, owner: MemoryObject, written: dict[MemoryObject, Footprint]) -> bool:
        """The caller forgets it anyway, since it is reached through an object that is replaced."""
        while type(owner.base.info) is Loaded:
            owner = self.machine.objects.behind(owner.base.info.base)
            if owner in written and written[owner].replaced:
                return True
        return False

    def _export_write(
        self, owner: MemoryObject, final: State, written: Footprint, is_covered: bool = False
    ) -> None:
        result, contents = self.summary, final.contents(owner)
        if len(result.writes) >= _MOST_WRITES and not owner.is_new:
            result.changes_arguments = result.loses_arguments = result.changes_world = True
            self._lost_pointer |= bool(owner.pointer_offsets)
            return
        is_forgotten = written.replaced or is_covered
        deepest = _DEEPEST_DULL[owner.base.origin == terms.PARAMETER]
        cells: list[tuple[int, str, int]] = []
        exact = [
            span
            for span in written.spans
            if not (span.start.origin | span.end.origin) & ~terms.INPUT
        ]
        exact = exact[:_MOST_SPANS]
        ranges = sorted((Counter(written.ranges) - Counter((s.low, s.high) for s in exact)).keys())
        for offset, kind in written.cells.items():
            value = final.path.simplify(contents.read(read_at(offset, kind)))
            may_be_null = value.leaves & terms.NULL_LEAF and value.depth < _DEEPEST_DULL[1]
            if not (value.origin & terms.TELLING or may_be_null):
                if is_forgotten and (value.is_veiled or value.depth > deepest):
                    continue
                value = terms.blurred(value) if value.depth > deepest else value
            if len(cells) < _MOST_CELLS:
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
        result.writes.append(Write(self.export(owner.base), cells, ranges, written.replaced, spans))

    def _stretch(self, span: Span) -> Stretch:
        stretch = Stretch(self.export(span.start), self.export(span.end))
        source = span.source.source if type(span.source) is Unknown else None
        if source is not None:
            stretch.input, stretch.input_kind = tuple(source.story()), source.detail
        return stretch

    def _export_releases(self, owner: MemoryObject, final: State) -> None:
        status = final.released.get(owner)
        for condition, mark in marked_cases(status, final.path) if status else ():
            story = tuple(mark.info.story())
            self.summary.releases.append(
                Release(self.export(owner.base), self.export(condition), story)
            )

    def _export_obligations(self, log: ObligationLog) -> None:
        """Those nearest to the arguments come first; an access stands for the smaller ones."""
        chosen: dict[object, Pending] = {}
        for pending in log.pending.values():
            event = pending.event
            subject = event.terms[0]
            key: object = event.kind, event.terms
            if event.kind == events.ACCESS and event.terms[1].op == terms.CONSTANT:
                key = subject.arguments if subject.op == terms.SUM else (subject,)
            chosen.setdefault(key, pending)
        ranked = sorted(chosen.values(), key=_priority)
        for event, path, site in ranked[:_MOST_OBLIGATIONS]:
            guard = logic.all_of(path.literals())
            if (
                guard.origin & terms.IMPRECISE
                or len(self.summary.nodes) > _ALL_NODES - _GUARD_NODES
            ):
                continue
            self.summary.obligations.append(
                Obligation(
                    event.kind,
                    [self.export(term, _GUARD_NODES) for term in event.terms],
                    self.export(guard, _GUARD_NODES),
                    event.name,
                    event.detail,
                    event.callee,
                    tuple(site.story("", "fault")),
                )
            )


def _is_lost(owner: MemoryObject) -> bool:
    """It is behind a pointer that was widened, and so may be any object of the caller."""
    return owner.kind == objects.FOREIGN and bool(owner.base.origin & terms.IMPRECISE)


def _distance(term: Term) -> int:
    """How many loads lie between the arguments and this value."""
    loads = [s.info for s in terms.symbols_in(term.symbols) if type(s.info) is Loaded]
    return max((1 + _distance(load.base) for load in loads), default=0)


def _priority(pending: Pending) -> tuple[int, int]:
    event = pending.event
    is_rare = event.kind not in (events.ACCESS, events.VALUE)
    return 0 if is_rare else 1 + _distance(event.terms[0]), pending.path.length
