"""Decides what a call does: by a model, by the callee's body or summary, or as unknown code."""

from collections.abc import Mapping
from typing import Final, final

from fold.engine import events, limits
from fold.engine.execution import beliefs, unseen
from fold.engine.execution.executor import Executor
from fold.engine.facts import names
from fold.engine.facts.values import pointer_symbol
from fold.engine.memory import objects
from fold.engine.memory.contents import Unknown, fresh
from fold.engine.memory.journal import Drop
from fold.engine.memory.state import State
from fold.engine.memory.store import Memory
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.table import Library
from fold.engine.models.unknown import use_own_views
from fold.engine.summaries.apply import Instance
from fold.engine.summaries.summary import Reported, Summary
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.merging import PathEnded, merge
from fold.engine.symbolic.terms import ZERO, Term
from fold.engine.trace import Frame
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.program import Declaration, Function
from fold.ir.types import scalar
from fold.model.options import AnalysisOptions

_ALWAYS_INLINED: Final = 30  # work that the callee's own analysis took
_SMALL_SUMMARY: Final = 12  # nodes


@final
class Calls:
    def __init__(
        self,
        memory: Memory,
        library: Library,
        summaries: Mapping[str, Summary],
        options: AnalysisOptions,
    ) -> None:
        self.executor: Executor
        self.memory = memory
        self._options = options
        self.program = self.memory.program
        self.library = library
        self.unknown_calls: set[int] = set()
        self.may_throw = False
        self.reported_by_callees: set[Reported] = set()
        self._summaries = summaries
        self._inlined_steps = 0
        # Only these are certain to be finished, whichever worker got there first.
        self._visible = set(self.program.needs.get(self.memory.position.frame.function.symbol, ()))

    def perform(self, executor: Executor, call: ir.Call) -> None:
        self.executor, memory = executor, self.memory
        registers = memory.state.registers
        arguments = [executor.instructions.operand(operand) for operand in call.arguments]
        choices = self._callees(call, registers[call.callee], arguments)
        holdings = executor.instructions.holdings
        if holdings.is_active:
            holdings.before_call(call, arguments)
            if choices and choices[0][1] in self.program.facts.jumps:
                memory.events.emit(
                    events.JUMP, (), executor.locals.name(call.callee) or choices[0][1]
                )
        if len(choices) == 1:
            result = self._invoke(call, choices[0][1], choices[0][2])
        else:
            result = self._invoke_each(call, choices)
        if result.op == terms.SYMBOL and not result.name and result.sources != terms.ADDRESS:
            result.name = executor.active.body.names[call.dest]
        if not memory.position.frame.depth:
            memory.journal.results |= result.symbols
            if (
                call.type[:1] == "p" and result.sources & terms.ADDRESS
            ):  # a result that nothing keeps is lost here
                memory.journal.drops.append(
                    Drop(lambda: result, memory.state.path, memory.position.site, True)
                )
        if holdings.is_active and choices:
            known = self.program.declarations.get(
                choices[0][1] or executor.locals.symbol(call.callee)
            )
            name = known.name if known else executor.locals.name(call.callee) or choices[0][1]
            name = name.removeprefix(intrinsics.PREFIX)
            holdings.after_call(call, name, arguments, result)
        memory.state.registers[call.dest] = result

    def _callees(
        self, call: ir.Call, callee: Term, arguments: list[Term]
    ) -> list[tuple[Term, str, list[Term]]]:
        """The condition, symbol and arguments of each function that may be called."""
        memory = self.memory
        if call.callee >= 0:
            memory.access(callee, terms.ONE, self.executor.locals.name(call.callee), events.CALL)
        found = [
            (condition, obj.symbol if obj.kind == objects.FUNCTION else "", arguments)
            for condition, obj, _, _ in memory.targets(callee)
            if obj is not None
        ]
        if call.virtual:
            return self._overriders(call, found[0][1], arguments)
        if limits.CALLEES.is_passed_by(len(found)) or not any(symbol for _, symbol, _ in found):
            member = self.executor.locals.members.get(call.callee, "")
            return [(terms.TRUE, self.program.facts.pointer_targets.get(member, ""), arguments)]
        return found

    def _overriders(
        self, call: ir.Call, method: str, arguments: list[Term]
    ) -> list[tuple[Term, str, list[Term]]]:
        memory, receiver = self.memory, arguments[call.receiver]
        found = []
        for condition, obj, _, _ in memory.targets(memory.load(receiver, memory.pointer)):
            table = self.program.tables.get(obj.symbol) if obj else None
            if table is None or method not in table.methods:
                break
            target, shift = table.methods[method]
            moved = [*arguments]
            moved[call.receiver] = plus(receiver, shift)
            found.append((condition, target, moved))
        else:
            if found and limits.CALLEES.allows(len(found)):
                return found
        only = self.program.facts.overriders.get(method) == [method]
        return [(terms.TRUE, method if only else "", arguments)]

    def _invoke_each(self, call: ir.Call, choices: list[tuple[Term, str, list[Term]]]) -> Term:
        memory = self.memory
        rest = memory.state
        finished: list[State] = []
        for condition, symbol, arguments in choices:
            taken, other = rest.path.branch(condition), rest.path.branch(logic.negate(condition))
            if taken is not None:
                memory.state = rest.fork(taken)
                try:
                    result = self._invoke(call, symbol, arguments)
                except PathEnded:
                    pass
                else:
                    memory.state.registers[call.dest] = result
                    finished.append(memory.state)
            if other is None:
                break
            rest.path = other
        if not finished:
            raise PathEnded
        memory.state = merge(finished, [call.dest])
        return memory.state.registers[call.dest]

    def _invoke(self, call: ir.Call, symbol: str, arguments: list[Term]) -> Term:
        declaration = self.program.declarations.get(symbol)
        named = symbol or (self.executor.locals.symbol(call.callee) if call.virtual else "")
        prototype = declaration or self.program.declarations.get(named) or Declaration("")
        declaration = declaration or Declaration(
            symbol,
            prototype.access,
            returns_aggregate=prototype.returns_aggregate,
            receiver=prototype.receiver,
            referent_sizes=prototype.referent_sizes,
            targets=prototype.targets,
            parameters=prototype.parameters,
        )
        function = self.program.functions.get(symbol)
        context = CallContext(
            self.memory,
            self.executor.locals,
            call,
            declaration,
            arguments,
            self._throw,
            self._destroy,
        )
        context.name = context.name or prototype.name or self.executor.locals.name(call.callee)
        member = self.executor.locals.members.get(call.callee)
        context.symbol = named or member or pointer_symbol(context.name)
        model = self.library.model(declaration, has_body=function is not None)
        behaviour: CallModel = model or (lambda it: self._call_code(it, symbol, function))
        for extension in self.library.extensions(declaration.name):
            behaviour = extension(behaviour)
        beliefs.before_call(context)
        behaviour(context)
        if declaration.no_return:
            raise PathEnded
        result = context.result or (fresh(scalar(call.type), terms.UNKNOWN) if call.type else ZERO)
        return beliefs.after_call(context, function is not None, result)

    def _destroy(self, destructor: str, pointer: Term) -> None:
        call = ir.Call(self.memory.position.at, 0, "", 0, [], [self.program.pointer_type])
        self._invoke(call, destructor, [pointer])

    def _throw(self, call: ir.Call, state: State) -> None:
        self.may_throw = True
        if call.unwind == ir.NO_BLOCK:
            self.executor.active.throws.append(state)
        else:
            self.executor.active.send(call.unwind, state)

    def _call_code(self, context: CallContext, symbol: str, function: Function | None) -> None:
        summary = self._summaries.get(symbol) if symbol in self._visible else None
        use_own_views(context)
        # No body shows what becomes of the arguments behind `...`.
        for index in (
            range(len(function.body.parameters), len(context.arguments)) if function else ()
        ):
            if context[index].is_pointer and self.memory.state.released:
                about = context[index], ZERO
                context.emit(
                    events.ACCESS, about, context.spelling(index), events.PASS, context.name
                )
        if (
            function is not None
            and self.memory.position.frame.depth < self._options.inlined_depth
            and not self._recurses_blindly(function)
        ):
            self._visible.update(self.program.needs.get(symbol, ()))
            context.result = self._inline(context, function)
            return
        if function is None or summary is None or not summary.is_complete:
            if not context.declaration.system:
                self.memory.journal.unfollowed.add(symbol)
            if not context.declaration.system and not self.memory.position.frame.depth:
                self.unknown_calls.add(context.call.at)
            beliefs.before_summarized_call(context, function is not None)
            unseen.call_unfollowed(context, function is not None)
            return
        self._visible.update(self.program.needs.get(symbol, ()))
        self.reported_by_callees.update(summary.reported)
        if self._is_worth_inlining(context, function, summary):
            context.result = self._inline(context, function)
            return
        memory = self.memory
        memory.journal.unfollowed.add(symbol)
        beliefs.before_summarized_call(context, True)
        if summary.may_throw:
            self.may_throw = True
            context.may_throw()
        if (
            limits.TERMS_FOR_SUMMARIES.is_passed_by(terms.counted())
            and len(summary.nodes) > _SMALL_SUMMARY
        ):
            Instance(memory, summary, function.name, context.arguments).judge_plain_preconditions()
            self._apply_roughly(context, summary)
            return
        extra = context.arguments[len(function.body.parameters) :]
        instance = Instance(memory, summary, function.name, context.arguments)
        context.result = instance.apply(context.takeable)
        writable = [argument for argument in extra if argument.is_pointer]
        if writable and (summary.changes_arguments or summary.changes_world or summary.writes):
            memory.havoc(memory.reachable(writable))

    def _apply_roughly(self, context: CallContext, summary: Summary) -> None:
        """In a function that has grown costly, only the extent of a callee's effects is kept."""
        memory = self.memory
        if summary.returns is None:
            raise PathEnded
        pointers = [argument for argument in context.arguments if argument.is_pointer]
        for pointer in context.takeable:
            memory.escape(pointer)
        if summary.writes or summary.changes_world or summary.changes_arguments:
            memory.havoc_world(pointers, terms.IMPRECISE)
        if summary.exits or names.may_not_return(context.name):
            memory.journal.possible_exits.append(memory.state.path)
        context.result = context.unknown_result(terms.IMPRECISE)

    def _is_worth_inlining(
        self, context: CallContext, function: Function, summary: Summary
    ) -> bool:
        memory = self.memory
        if limits.INLINING_DEPTH.is_reached_by(
            memory.position.frame.depth
        ) or self._recurses_blindly(function):
            return False
        if summary.cost <= _ALWAYS_INLINED:
            return limits.INLINING_STEPS.allows(-(-self._inlined_steps // 4))
        if limits.INLINED_COST.is_passed_by(summary.cost) or limits.INLINING_STEPS.is_passed_by(
            self._inlined_steps
        ):
            return False
        if (
            summary.result is not None
            and summary.cost <= 4 * _ALWAYS_INLINED
            and (all(argument.low == argument.high for argument in context.arguments))
        ):
            return True
        return any(map(self._is_informative, context.arguments)) or any(
            self._is_known(memory.statics.found.get(symbol)) for symbol in summary.read_globals
        )

    def _recurses_blindly(self, function: Function) -> bool:
        """Recursion is followed only while nothing is in doubt, as with a constant depth."""
        frame: Frame | None = self.memory.position.frame
        while frame is not None and frame.function is not function:
            frame = frame.caller.frame if frame.caller else None
        return (
            frame is not None and self.memory.state.path.relative_to(frame.entry) is not terms.TRUE
        )

    def _is_known(self, obj: objects.MemoryObject | None) -> bool:
        if obj is None or obj.is_constant:
            return False
        return type(self.memory.state.contents(obj)) is not Unknown

    def _is_informative(self, argument: Term) -> bool:
        """Whether the callee's summary, made for any argument, may hide what this one does."""
        if not argument.is_pointer:
            return bool(argument.sources & terms.REPORTABLE)
        state = self.memory.state
        for _, obj, _, _ in self.memory.objects.all_targets(argument):
            if obj is None or obj.kind == objects.FUNCTION or obj in state.released:
                return True
            if obj.kind == objects.FOREIGN:
                if type(obj.initial) is Unknown and obj.initial.source is not None:
                    return True
            elif obj.kind == objects.HEAP or self._is_known(obj):
                return True
        return False

    def _inline(self, context: CallContext, function: Function) -> Term:
        executor, memory = self.executor, self.memory
        call = context.call
        registers, outer_path, steps = (
            memory.state.registers,
            memory.position.call_path,
            executor.work,
        )
        memory.position.call_path = outer_path or memory.state.path
        frame = Frame(function, memory.position.site, terms.TABLE.count, memory.state.path)
        spent = self._inlined_steps
        finished = executor.run(frame, context.arguments, call.argument_types)
        memory.position.call_path = outer_path
        self._inlined_steps = spent + executor.work - steps
        if finished.throws:
            thrown = merge(finished.throws, [])
            thrown.registers = registers[:]
            self._throw(call, thrown)
        if not finished.returns:
            raise PathEnded
        state = memory.state = merge(finished.returns, [0])
        result, state.registers = state.registers[0], registers
        return result
