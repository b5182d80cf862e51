"""Decides what a call does: by a model, by the callee's body or summary, or as unknown code."""

from collections.abc import Mapping
from typing import Final, final

from fold.engine import events, logic, objects, terms
from fold.engine.arithmetic import plus
from fold.engine.contents import Unknown, fresh
from fold.engine.executor import Executor
from fold.engine.instantiate import Instance
from fold.engine.library.call import Invocation, Model
from fold.engine.library.table import Library
from fold.engine.library.unknown import call_unknown
from fold.engine.sites import Frame
from fold.engine.state import PathEnded, State, merge
from fold.engine.summary import Reported, Summary
from fold.engine.terms import ZERO, Term
from fold.ir import instructions as ir
from fold.ir.program import Declaration, Function
from fold.ir.types import scalar

_ALWAYS_INLINED: Final = 30  # work that the callee's own analysis took
_INLINED_FOR_CONTEXT: Final = 700
_INLINING_BUDGET: Final = 2500
_TERMS_FOR_SUMMARIES: Final = 12_000
_SMALL_SUMMARY: Final = 12  # nodes
_DEEPEST: Final = 8
_MOST_CALLEES: Final = 3


@final
class Calls:
    def __init__(
        self, executor: Executor, library: Library, summaries: Mapping[str, Summary]
    ) -> None:
        self.executor = executor
        self.machine = executor.machine
        self.program = self.machine.program
        self.library = library
        self.unknown_calls: set[int] = set()
        self.may_throw = False
        self.reported_by_callees: set[Reported] = set()
        self._summaries = summaries
        self._inlined_steps = 0
        # Only these are certain to be finished, whichever worker got there first.
        self._visible = set(self.program.needs.get(self.machine.frame.function.symbol, ()))
        executor.perform_call = self._perform

    def _perform(self, call: ir.Call) -> None:
        executor, machine = self.executor, self.machine
        registers = machine.state.registers
        arguments = [executor.operand(operand) for operand in call.arguments]
        choices = self._callees(call, registers[call.callee], arguments)
        if len(choices) == 1:
            result = self._invoke(call, choices[0][1], choices[0][2])
        else:
            result = self._invoke_each(call, choices)
        if result.op == terms.SYMBOL and not result.name and result.origin != terms.ADDRESS:
            result.name = executor.active.body.names[call.dest]
        machine.state.registers[call.dest] = result

    def _callees(
        self, call: ir.Call, callee: Term, arguments: list[Term]
    ) -> list[tuple[Term, str, list[Term]]]:
        """The condition, symbol and arguments of each function that may be called."""
        machine = self.machine
        if call.callee >= 0:
            machine.access(callee, terms.ONE, self.executor.active.name(call.callee), events.CALL)
        found = [
            (condition, owner.symbol if owner.kind == objects.FUNCTION else "", arguments)
            for condition, owner, _, _ in machine.targets(callee)
            if owner is not None
        ]
        if call.virtual:
            return self._overriders(call, found[0][1], arguments)
        if len(found) > _MOST_CALLEES or not any(symbol for _, symbol, _ in found):
            member = self.executor.active.members.get(call.callee, "")
            return [(terms.TRUE, self.program.pointer_targets.get(member, ""), arguments)]
        return found

    def _overriders(
        self, call: ir.Call, method: str, arguments: list[Term]
    ) -> list[tuple[Term, str, list[Term]]]:
        machine, receiver = self.machine, arguments[call.receiver]
        found = []
        for condition, owner, _, _ in machine.targets(machine.load(receiver, machine.pointer)):
            table = self.program.tables.get(owner.symbol) if owner else None
            if table is None or method not in table.methods:
                break
            target, shift = table.methods[method]
            moved = [*arguments]
            moved[call.receiver] = plus(receiver, shift)
            found.append((condition, target, moved))
        else:
            if 0 < len(found) <= _MOST_CALLEES:
                return found
        only = self.program.overriders.get(method) == [method]
        return [(terms.TRUE, method if only else "", arguments)]

    def _invoke_each(self, call: ir.Call, choices: list[tuple[Term, str, list[Term]]]) -> Term:
        machine = self.machine
        rest = machine.state
        finished: list[State] = []
        for condition, symbol, arguments in choices:
            taken, other = rest.path.branch(condition), rest.path.branch(logic.negate(condition))
            if taken is not None:
                machine.state = rest.fork(taken)
                try:
                    result = self._invoke(call, symbol, arguments)
                except PathEnded:
                    pass
                else:
                    machine.state.registers[call.dest] = result
                    finished.append(machine.state)
            if other is None:
                break
            rest.path = other
        if not finished:
            raise PathEnded
        machine.state = merge(finished, [call.dest])
        return machine.state.registers[call.dest]

    def _invoke(self, call: ir.Call, symbol: str, arguments: list[Term]) -> Term:
        declaration = self.program.declarations.get(symbol)
        if declaration is None:
            named = self.executor.active.symbol(call.callee) if call.virtual else ""
            prototype = self.program.declarations.get(named)
            declaration = Declaration(symbol, prototype.access if prototype else "")
        function = self.program.functions.get(symbol)
        invocation = Invocation(
            self.executor, call, declaration, arguments, self._throw, self._destroy
        )
        model = self.library.model(declaration, has_body=function is not None)
        behaviour: Model = model or (lambda it: self._call_code(it, symbol, function))
        for extension in self.library.extensions(declaration.name):
            behaviour = extension(behaviour)
        behaviour(invocation)
        if declaration.no_return:
            raise PathEnded
        if invocation.result is not None:
            return invocation.result
        return fresh(scalar(call.type), terms.UNKNOWN) if call.type else ZERO

    def _destroy(self, destructor: str, pointer: Term) -> None:
        call = ir.Call(self.machine.at, 0, "", 0, [], [self.program.pointer_type])
        self._invoke(call, destructor, [pointer])

    def _throw(self, call: ir.Call, state: State) -> None:
        self.may_throw = True
        if call.unwind == ir.NO_BLOCK:
            self.executor.active.throws.append(state)
        else:
            self.executor.active.send(call.unwind, state)

    def _call_code(self, invocation: Invocation, symbol: str, function: Function | None) -> None:
        summary = self._summaries.get(symbol) if symbol in self._visible else None
        if (
            function is not None
            and self.machine.frame.depth < self.machine.inlined_depth
            and not self._recurses_blindly(function)
        ):
            self._visible.update(self.program.needs.get(symbol, ()))
            invocation.result = self._inline(invocation, function)
            return
        if function is None or summary is None or not summary.is_complete:
            if not invocation.declaration.system:
                self.machine.unfollowed.add(symbol)
            if not invocation.declaration.system and not self.machine.frame.depth:
                self.unknown_calls.add(invocation.call.at)
            call_unknown(invocation)
            return
        self._visible.update(self.program.needs.get(symbol, ()))
        self.reported_by_callees.update(summary.reported)
        if self._is_worth_inlining(invocation, function, summary):
            invocation.result = self._inline(invocation, function)
            return
        machine = self.machine
        machine.unfollowed.add(symbol)
        if summary.may_throw:
            self.may_throw = True
            invocation.may_throw()
        if terms.TABLE.count > _TERMS_FOR_SUMMARIES and len(summary.nodes) > _SMALL_SUMMARY:
            self._apply_roughly(invocation, summary)
            return
        extra = invocation.arguments[len(function.body.parameters) :]
        instance = Instance(machine, summary, function.name, invocation.arguments)
        invocation.result = instance.apply(invocation.takeable)
        writable = [argument for argument in extra if argument.is_pointer]
        if writable and (summary.changes_arguments or summary.changes_world or summary.writes):
            machine.havoc(machine.reachable(writable))

    def _apply_roughly(self, invocation: Invocation, summary: Summary) -> None:
        """In a function that has grown costly, only the extent of a callee's effects is kept."""
        machine = self.machine
        if summary.returns is None:
            raise PathEnded
        pointers = [argument for argument in invocation.arguments if argument.is_pointer]
        for pointer in invocation.takeable:
            machine.escape(pointer)
        if summary.writes or summary.changes_world or summary.changes_arguments:
            machine.havoc_world(pointers, terms.IMPRECISE)
        machine.possible_exits.append(machine.state.path)
        invocation.result = invocation.unknown_result(terms.IMPRECISE)

    def _is_worth_inlining(
        self, invocation: Invocation, function: Function, summary: Summary
    ) -> bool:
        machine = self.machine
        if machine.frame.depth >= _DEEPEST or self._recurses_blindly(function):
            return False
        if summary.cost <= _ALWAYS_INLINED:
            return self._inlined_steps <= 4 * _INLINING_BUDGET
        if summary.cost > _INLINED_FOR_CONTEXT or self._inlined_steps > _INLINING_BUDGET:
            return False
        if (
            summary.result is not None
            and summary.cost <= 4 * _ALWAYS_INLINED
            and (all(argument.low == argument.high for argument in invocation.arguments))
        ):
            return True
        return any(map(self._tells_something, invocation.arguments)) or any(
            self._is_known(machine.statics.get(symbol)) for symbol in summary.read_globals
        )

    def _recurses_blindly(self, function: Function) -> bool:
        """Recursion is followed only while nothing is in doubt, as with a constant depth."""
        frame: Frame | None = self.machine.frame
        while frame is not None and frame.function is not function:
            frame = frame.caller.frame if frame.caller else None
        return (
            frame is not None
            and self.machine.state.path.guard_seen_from(frame.entry) is not terms.TRUE
        )

    def _is_known(self, owner: objects.MemoryObject | None) -> bool:
        if owner is None or owner.is_constant:
            return False
        return type(self.machine.state.contents(owner)) is not Unknown

    def _tells_something(self, argument: Term) -> bool:
        """Whether the callee's summary, made for any argument, may hide what this one does."""
        if not argument.is_pointer:
            return bool(argument.origin & terms.TELLING)
        state = self.machine.state
        for _, owner, _, _ in self.machine.objects.all_targets(argument):
            if owner is None or owner.kind == objects.FUNCTION or owner in state.released:
                return True
            if owner.kind == objects.FOREIGN:
                if type(owner.initial) is Unknown and owner.initial.source is not None:
                    return True
            elif owner.kind == objects.HEAP or self._is_known(owner):
                return True
        return False

    def _inline(self, invocation: Invocation, function: Function) -> Term:
        executor, machine = self.executor, self.machine
        call = invocation.call
        registers, outer_path, steps = machine.state.registers, machine.call_path, executor.work
        machine.call_path = outer_path or machine.state.path
        frame = Frame(function, machine.site, terms.TABLE.count, machine.state.path)
        spent = self._inlined_steps
        finished = executor.run(frame, invocation.arguments, call.argument_types)
        machine.call_path = outer_path
        self._inlined_steps = spent + executor.work - steps
        if finished.throws:
            thrown = merge(finished.throws, [])
            thrown.registers = registers[:]
            self._throw(call, thrown)
        if not finished.returns:
            raise PathEnded
        state = machine.state = merge(finished.returns, [0])
        result, state.registers = state.registers[0], registers
        return result
