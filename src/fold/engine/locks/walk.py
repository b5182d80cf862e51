"""Walks one function. Paths with the same locks merge, and others stay apart.

So a test that decides whether a lock is taken is still known where it is made again
(Das, Lerner and Seigle, "ESP: path-sensitive program verification in polynomial time").
"""

import heapq
import re
from collections.abc import Mapping
from typing import Final, final

from fold.engine.locks import paths
from fold.engine.locks.effects import Effects, doubt_about, doubt_differences, portable_facts
from fold.engine.locks.paths import Path, Paths
from fold.engine.locks.primitives import TAKE, TRY, Primitive, library_primitive, named_primitive
from fold.engine.locks.records import (
    KEPT,
    NON_ZERO,
    NOT_HELD,
    STRAY,
    THROWN,
    Access,
    Exit,
    Locking,
    Misuse,
)
from fold.engine.locks.state import Hold, State
from fold.engine.models.cxx import catalog, invalidation
from fold.engine.triage import suppressions
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.cfg import Graph
from fold.ir.program import Body, Declaration, Function, Program

_MOST_STATES: Final = 24  # in one block
_MOST_EXITS: Final = 6
_VISITS_PER_BLOCK: Final = 12
_NOTE: Final = re.compile(r"(?<![bc])[lL]ocked|[hH]eld|(?:has|owns?)_?[lL]ock")
_UNKNOWN_CODE: Final = Declaration("")

_Key = frozenset[tuple[Path, int]]


def primitive_of(program: Program, symbol: str, name: str) -> Primitive | None:
    """`name` is the declared one, or how the source spells a pointer to a function."""
    if symbol in program.heads:
        return None
    return library_primitive(name) or named_primitive(name)


@final
class Walk:
    def __init__(
        self, program: Program, function: Function, table: Paths, callees: Mapping[str, Locking]
    ) -> None:
        self.found = Locking()
        self._program = program
        self._body = body = function.body
        self._paths = table
        self._callees = callees
        self._effects = Effects(program, table, self.found)
        self._graph = graph = Graph(body)
        self._constants = [self._constant(value) for value in body.constants]
        self._rank = {block: rank for rank, block in enumerate(graph.order)}
        self._states: dict[int, dict[_Key, State]] = {}
        self._pending: list[int] = []
        self._returns: dict[tuple[int, _Key], tuple[int, int | None, State]] = {}
        self._throws: dict[int, tuple[State, Hold]] = {}  # that nothing on the way out makes good
        self._made: set[Path] = set()  # results of calls that are given no pointer
        self._notes: set[Path] = set()  # flags such as `is_locked`, for a later call to act on
        flags = _flags(body)
        self._changing = {
            loop.header: {it for it in loop.assigned if it >= 0} - flags
            for loop in graph.loops[::-1]
        }

    def run(self) -> bool:
        """False if the function has too many sets of locks to follow."""
        start = State()
        for index in range(len(self._body.parameters)):
            start.registers[index] = self._paths.make(paths.PARAMETER, index)
        self._send(0, start)
        for _ in range(_VISITS_PER_BLOCK * len(self._body.blocks)):
            if not self._pending:
                self._judge_releases()
                self._judge_exits()
                return True
            index = self._graph.order[heapq.heappop(self._pending)]
            states = [state.fork() for state in self._states[index].values()]
            block = self._body.blocks[index]
            for step in block.instructions:
                if len(states) > _MOST_STATES:
                    return False
                if type(step) is ir.Call:
                    states = [after for state in states for after in self._call(state, step)]
                else:
                    for state in states:
                        self._step(state, step)
            self._leave(index, block.terminator, states)
        return False

    def _constant(self, value: ir.Constant) -> Path:
        table = self._paths
        if type(value) is ir.Integer:
            return table.number(value.value)
        if type(value) is ir.GlobalAddress:
            return table.shifted(table.make(paths.GLOBAL, 0, value.symbol), value.offset)
        if type(value) is ir.FunctionAddress:
            return table.make(paths.FUNCTION, 0, value.symbol)
        if type(value) is ir.SlotAddress:
            return table.make(paths.LOCAL, value.slot)
        return table.zero if type(value) is ir.Null else table.make(paths.FUNCTION, 0, repr(value))

    def _value(self, state: State, operand: int) -> Path:
        if operand < 0:
            return self._constants[~operand]
        return state.registers.get(operand) or self._paths.make(paths.UNKNOWN, operand)

    def _set(self, state: State, register: int, value: Path | None) -> None:
        if value is None or value.is_too_deep:
            state.registers.pop(register, None)
        else:
            state.registers[register] = value

    def _send(self, block: int, state: State) -> None:
        changing = self._changing.get(block)
        if changing is not None:
            state.registers = {k: v for k, v in state.registers.items() if k not in changing}
            state.forget(sum([1 << it for it in changing]))
        known = self._states.setdefault(block, {})
        earlier = known.setdefault(state.key, state)
        if (earlier is state or earlier.absorb(state)) and self._rank[block] not in self._pending:
            heapq.heappush(self._pending, self._rank[block])

    def _step(self, state: State, step: ir.Instruction) -> None:
        table = self._paths
        if type(step) is ir.Copy or type(step) is ir.Convert:
            self._set(state, step.dest, self._value(state, step.source))
        elif type(step) is ir.Offset:
            base, index = self._value(state, step.base), self._value(state, step.index)
            self._set(state, step.dest, table.element(base, index, step.scale))
        elif type(step) is ir.Compare:
            left, right = self._value(state, step.left), self._value(state, step.right)
            self._set(state, step.dest, table.compared(step.operator, left, right))
        elif type(step) is ir.Binary:
            parts = self._value(state, step.left), self._value(state, step.right)
            if step.operator == "sub" and parts[0] is table.zero and parts[1].kind == paths.NUMBER:
                self._set(state, step.dest, table.number(-parts[1].number))
            else:
                self._set(state, step.dest, table.make(step.operator, 0, "", parts))
        elif type(step) is ir.Load:
            address = table.shifted(self._value(state, step.address), step.offset)
            value = state.memory.get(address) or table.make(paths.LOAD, 0, step.field, (address,))
            self._set(state, step.dest, None if step.volatile else value)
            if not (step.volatile or step.atomic):
                self._access(state, address, step.field, step.at, False)
        elif type(step) is ir.Store:
            address = table.shifted(self._value(state, step.address), step.offset)
            state.memory[address] = self._value(state, step.value)
            state.destroyed.pop(address, None)
            if state.held and _NOTE.search(step.field.rpartition(".")[2]):
                self._notes.add(address)
            if not (step.volatile or step.atomic):
                self._access(state, address, step.field, step.at, True)
        elif type(step) is ir.CopyBytes or type(step) is ir.ZeroBytes:  # as in initializing a mutex
            base = self._value(state, step.target).base
            state.destroyed = {k: v for k, v in state.destroyed.items() if k.base is not base}
        elif ir.destination(step) >= 0:
            self._set(state, ir.destination(step), None)

    def _families(self, state: State, is_write: bool = False) -> frozenset[str]:
        """A lock that is only shared guards no write."""
        holds = state.held.values()
        return frozenset([it.lock.family for it in holds if not (is_write and it.is_shared)])

    def _access(self, state: State, address: Path, member: str, at: int, is_write: bool) -> None:
        base = address.base
        slot = f"{base.text}/{member}".rstrip("/") if base.kind == paths.GLOBAL else member
        variable = self._program.globals.get(base.text) if base.kind == paths.GLOBAL else None
        if slot and not (variable and variable.is_thread_local):
            key = slot, at, is_write
            earlier = self.found.accesses.get(key)
            held = self._families(state, is_write) | (earlier.held if earlier else frozenset())
            is_private = base.kind == paths.LOCAL or base in self._made
            is_whole = variable is not None and address.depth <= 1 and address.kind != paths.ELEMENT
            self.found.accesses[key] = Access(slot, at, is_write, held, is_private, is_whole)

    def _callee(self, call: ir.Call) -> tuple[str, Declaration, Primitive | None]:
        symbol = self._body.function_named(call.callee)
        declaration = self._program.declarations.get(symbol, _UNKNOWN_CODE)
        name = declaration.name or self._body.name_of(call.callee)
        if call.virtual and self._program.facts.overriders.get(symbol) != [symbol]:
            symbol = ""
        return symbol, declaration, primitive_of(self._program, symbol, name)

    def _call(self, state: State, call: ir.Call) -> list[State]:
        table, effects = self._paths, self._effects
        symbol, declaration, row = self._callee(call)
        arguments = [self._value(state, operand) for operand in call.arguments]
        state.registers.pop(call.dest, None)
        callee = self._callees.get(symbol)
        if symbol in self._program.heads:
            calls = self.found.calls
            calls[symbol] = self._families(state) | calls.get(symbol, frozenset())
        for argument, member in zip(arguments, call.members or (), strict=False):
            if member:
                effects.members.setdefault(argument, member)
        pointers = [
            it for it, t in zip(arguments, call.argument_types, strict=False) if t[0] == "p"
        ]
        if symbol == intrinsics.THROW and not call.in_try and self._only_library_unwinds(call):
            for hold in state.held.values():
                if hold.lock.address not in state.memory.values():  # as it is in a guard
                    self._throws.setdefault(call.at, (state.fork(), hold))
        if declaration.no_return:
            return []
        if row is None:
            state.destroyed = {}
            self._use_member(state, call, declaration, arguments)
        if row is not None or (callee is not None and callee.matters_to_callers):
            for argument, operand in zip(arguments, call.arguments, strict=True):
                effects.names.setdefault(argument, self._body.name_of(operand).lstrip("&*"))
        if row is not None:
            if row.is_believed or declaration.name != "std::lock":
                unnamed = table.make(paths.GLOBAL, 0, "the lock")
                given = pointers[:1] or [unnamed] if row.is_believed else arguments
                is_plain = row.action in (TAKE, TRY)
                arguments = given[:1] if is_plain else given
            return effects.primitive(state, call, declaration, row, arguments or [table.zero])
        if not pointers or "alloc" in declaration.name:
            self._made.add(table.make(paths.UNKNOWN, call.dest))
        states = [state]
        if callee is not None and callee.matters_to_callers:
            states = effects.summary(state, call, symbol, callee, arguments)
        written = [it.base for it in pointers if it.base.kind == paths.LOCAL]
        for after in states if written else ():
            # A guard keeps its lock; any other local may have been given a new value.
            for address in [*written, *after.memory]:
                if address.base in written and after.memory.get(address) not in effects.locks:
                    result = table.make(paths.UNKNOWN, call.dest)
                    after.memory[address] = table.make("output", 0, "", (result, address))
        return states

    def _only_library_unwinds(self, call: ir.Call) -> bool:
        """A destructor of the project's may release any lock."""
        blocks = [call.unwind] if call.unwind != ir.NO_BLOCK else []
        for block in (self._body.blocks[it] for it in blocks):
            blocks += [it for it in block.successors() if it not in blocks]
            for step in block.instructions:
                if type(step) is ir.Call and not self._callee(step)[1].system:
                    return False
        return True

    def _use_member(
        self, state: State, call: ir.Call, declaration: Declaration, arguments: list[Path]
    ) -> None:
        """A method of a container reads it, or writes it."""
        owner, _, method = declaration.name.rpartition("::")
        index = declaration.receiver
        if index >= 0 and catalog.family(owner) and method != "~" + owner[5:]:
            member = call.members[index] if call.members else ""
            inserts = method == "operator[]" and invalidation.is_keyed(owner)
            is_write = inserts or method in invalidation.CHANGES or method in ("swap", "splice")
            self._access(state, arguments[index], member, call.at, is_write)

    def _leave(self, index: int, end: ir.Terminator, states: list[State]) -> None:
        table = self._paths
        if type(end) is ir.Jump:
            for state in states:
                self._send(end.target, state)
        elif type(end) is ir.Branch:
            conditions = [table.truth(self._value(state, end.condition)) for state in states]
            if self._only_tests_for_lock(end, states):
                conditions = [table.number(1)] * len(states)
            known = [state.decide(it) for state, it in zip(states, conditions, strict=True)]
            if None in known and len(states) > 1 and index not in self._changing:
                doubt_differences(states)
            for state, condition, holds in zip(states, conditions, known, strict=True):
                if holds is None:
                    other = state.fork()
                    other.assume(condition, False)
                    state.assume(condition, True)
                    self._send(end.if_false, other)
                self._send(end.if_false if holds is False else end.if_true, state)
        elif type(end) is ir.Switch:
            self._switch(end, states)
        elif type(end) is ir.Return:
            for state in states:
                value = self._value(state, end.values[0]) if end.values else None
                self._returns[index, state.key] = end.at, self._result(state, value), state

    def _switch(self, end: ir.Switch, states: list[State]) -> None:
        table = self._paths
        if len(states) > 1:
            doubt_differences(states)
        for state in states:
            value = self._value(state, end.value)
            for low, high, target in end.cases:
                condition = table.compared("eq", value, table.number(low))
                if low != high or state.decide(condition) is not False:
                    taken = state.fork()
                    if low == high:
                        taken.assume(condition, True)
                    self._send(target, taken)
            is_met = value.kind == paths.NUMBER and any(value.number == it[0] for it in end.cases)
            if not (end.exhaustive or is_met):
                self._send(end.default, state)

    def _only_tests_for_lock(self, branch: ir.Branch, states: list[State]) -> bool:
        """`if (lock) take(lock)`: a program that runs without locks has no fault in locking."""
        if not states:
            return False
        condition = self._value(states[0], branch.condition)
        if condition.kind != paths.NOT or condition.parts[0].kind != paths.EQUAL:
            return False
        state, tested = states[0].fork(), condition.parts[0].parts[0]
        for step in self._body.blocks[branch.if_true].instructions:
            if type(step) is ir.Call:
                symbol, _, row = self._callee(step)
                is_locking = row is not None or (
                    symbol in self._callees and bool(self._callees[symbol].exits)
                )
                given = zip(step.arguments, step.argument_types, strict=False)
                return is_locking and any(
                    kind[0] == "p" and self._value(state, it) is tested for it, kind in given
                )
            self._step(state, step)
        return False

    def _result(self, state: State, value: Path | None) -> int | None:
        if value is None or value.kind == paths.NUMBER:
            return None if value is None else value.number
        known = state.decide(self._paths.truth(value))
        return None if known is None else NON_ZERO * known

    def _judge_releases(self) -> None:
        """A release that some paths reach with the lock, and others without."""
        for at, lock in self._effects.strays.items():
            hold = self._effects.releases.get(at)
            if hold and hold.lock.address is lock.address:
                doubt = suppressions.CALLER_MAY_LOCK.name if self._is_optional(hold.at) else ""
                self.found.note(Misuse(NOT_HELD, at, hold, -1, doubt))

    def _is_optional(self, at: int) -> bool:
        """As in `if (!is_held) lock(m);`, where the caller may hold it instead."""
        graph = self._graph
        for index, block in enumerate(self._body.blocks):
            calls = [step.at for step in block.instructions if type(step) is ir.Call]
            if calls == [at] and type(block.terminator) is ir.Jump:
                join = block.terminator.target
                others = [it for up in graph.predecessors[index] for it in graph.successors[up]]
                return any(
                    it != index and (it == join or graph.successors[it] == [join]) for it in others
                )
        return False

    def _judge_exits(self) -> None:
        returns, doubted = list(self._returns.values()), set()
        last = max([at for at, _, _ in returns], default=0)
        for at, result, state in returns:
            self._judge_stray(result, state)
            for address, hold in state.held.items():
                others = [
                    (answer, other.released[address])
                    for _, answer, other in returns
                    if address in other.released and address not in other.held
                ]
                if others:
                    doubted.add(address)
                    is_meant = self._says_success(result, [it for it, _ in others], at == last)
                    doubt = self._doubt_if_kept(state, hold)
                    self.found.note(Misuse(KEPT, at, hold, others[-1][1], doubt, is_meant))
        for at, (state, hold) in self._throws.items():
            released = [it.released.get(hold.lock.address) for _, _, it in returns]
            for other in [it for it in released if it is not None][:1]:
                self.found.note(Misuse(THROWN, at, hold, other, self._doubt_if_kept(state, hold)))
        if any(state.key for _, _, state in returns):
            self.found.exits = self._exits(doubted)

    def _doubt_if_kept(self, state: State, hold: Hold) -> str:
        if any(state.memory.get(it) is self._paths.number(1) for it in self._notes):
            return suppressions.HANDS_OVER_LOCK.name
        if hold.lock.address.base.kind == paths.LOCAL:
            return suppressions.LOCAL_LOCK.name
        return doubt_about(state, hold.lock)

    def _judge_stray(self, result: int | None, state: State) -> None:
        others = [it for it in self._returns.values() if not it[2].dropped]
        if result is None or not others or any(it[1] == result for it in others):
            return
        for at, lock in self._effects.strays.items():
            if lock.address in state.dropped and lock.address not in state.unsure:
                stray = Misuse(STRAY, at, Hold(lock, at, False, False), others[-1][0])
                self.found.note(stray)

    def _says_success(self, result: int | None, others: list[int | None], is_last: bool) -> bool:
        kind = self._body.result
        if not kind:
            return False
        if all(it == 0 for it in others):
            return result != 0 and (kind[0] == "p" or result is None or result > 0)
        is_failure = result is not None and (result < 0 or (kind[0] == "p" and result == 0))
        have_failed = is_last or all(it is not None and it < 0 for it in others)
        return have_failed and not is_failure and kind != "u1" and result not in others

    def _exits(self, doubted: set[Path]) -> list[Exit]:
        groups: dict[_Key, tuple[int | None, State]] = {}
        for _, result, state in self._returns.values():
            if state.key in groups:
                earlier, merged = groups[state.key]
                merged.absorb(state)
                result = result if result == earlier else NON_ZERO if result and earlier else None
                state = merged
            groups[state.key] = result, state
        effects, exits = self._effects, []
        for result, state in list(groups.values())[:_MOST_EXITS]:
            held = [it for it in state.held.values() if it.lock.address.base.kind != paths.LOCAL]
            stores = [
                (address, value)
                for address, value in state.memory.items()
                if address.is_portable and value.is_portable and value in effects.locks
            ]
            exits.append(
                Exit(
                    result,
                    tuple([it._replace(lock=effects.portable(it.lock)) for it in held]),
                    tuple([effects.portable(it) for it in state.dropped.values()]),
                    portable_facts(tuple(state.facts.items())) if len(groups) > 1 else (),
                    tuple(stores),
                    not any(it in state.unsure or it in doubted for it, _ in state.key),
                )
            )
        return exits


def _flags(body: Body) -> set[int]:
    """The variables that are only ever given constants, and so have few values in a loop."""
    others = {
        ir.destination(step)
        for step in body.instructions()
        if not (type(step) is ir.Undefine or (type(step) is ir.Copy and step.source < 0))
    }
    return set(body.variables) - others
