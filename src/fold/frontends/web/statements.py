"""Follows control flow: branches that merge again, and loops."""

import re
from typing import Final, final

from fold.frontends.web import guards
from fold.frontends.web.assignments import Assignments
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.scopes import State, merged
from fold.frontends.web.sequences import elements
from fold.frontends.web.values import CLEAN, NULL, SETTING, Value
from fold.ir.web import Node, walk

_SETTINGS: Final = re.compile(r"(?i)_?(?:config|conf|settings|env|environ)")


def _asks_setting(test: Node, outcome: Value) -> bool:
    if outcome.every_taint or outcome.if_true or outcome.if_false:
        return False
    named = [it.text for it in walk(test) if it.kind in ("name", "member")]
    # What is checked only while debugging is unchecked in production.
    return any(map(_SETTINGS.fullmatch, named)) and "debug" not in "".join(named).lower()


@final
class Statements:
    """Each `run_KIND` says whether control goes on past the statement."""

    def __init__(self, context: Context, evaluator: Evaluator, assignments: Assignments) -> None:
        self._context = context
        self._evaluator = evaluator
        self._assignments = assignments

    def run_block(self, node: Node) -> bool:
        if self._context.frame.file.language == "javascript":
            for part in node.parts:  # a function may be called above its declaration
                if part.kind == "declare" and part.parts[1].kind == "function":
                    self._evaluator.value(part)
        return all(self._evaluator.run(part) for part in node.parts)

    def run_if(self, node: Node) -> bool:
        condition = self._evaluator.value(node.parts[0])
        if not self._context.is_alive:
            return False
        before, ends = self._context.state(), []
        is_setting = condition.truth is None and _asks_setting(node.parts[0], condition)
        setting = SETTING, self._context.frame.file.path, str(node.line)
        for truth, branch in zip((True, False), node.parts[1:], strict=True):
            if condition.truth in (None, truth):
                self._context.resume([before])
                self._context.cleared |= condition.if_true if truth else condition.if_false
                self._context.cleared |= {(setting, str(truth))} if is_setting else set()
                if self._evaluator.run(branch):
                    ends.append(self._context.state())
        return self._context.resume(ends)

    def run_assert(self, node: Node) -> bool:
        condition = self._evaluator.value(node.parts[0]) if node.parts else CLEAN
        self._context.cleared |= condition.if_true
        return True

    def run_return(self, node: Node) -> bool:
        value = self._evaluator.value(node.parts[0]) if node.parts else NULL
        if self._context.is_alive:
            self._context.leave(value, node)
        return False

    def run_raise(self, node: Node) -> bool:
        for part in node.parts:
            self._evaluator.value(part)
        return False

    def run_break(self, node: Node) -> bool:
        for waiting in (self._context.frame.case_ends if node.text else self._context.frame.breaks)[
            -1:
        ]:
            waiting.append(self._context.state())
        return False

    def run_continue(self, node: Node) -> bool:
        for waiting in self._context.frame.continues[-1:]:
            waiting.append(self._context.state())
        return False

    def run_for(self, node: Node) -> bool:
        target, source, body = node.parts
        items, is_exact = elements(self._evaluator.value(source), node)
        exits: list[State] = []
        for item in items if is_exact else items * 2:
            before = self._context.state()
            self._assignments.bind(target, item, is_declared=True)
            if not self._context.resume(self._turn(body, exits) + ([] if is_exact else [before])):
                return self._context.resume(exits)
            if not is_exact and self._is_stable(before):
                break
        return self._context.resume([self._context.state(), *exits])

    def run_while(self, node: Node) -> bool:
        exits: list[State] = []
        for turn in range(3):
            condition, before = self._evaluator.value(node.parts[0]), self._context.state()
            if condition.truth is not True:
                exits.append(State(before.variables, self._context.cleared | condition.if_false))
            if turn == 2 or condition.truth is False:
                break
            self._context.cleared |= condition.if_true
            self._context.resume([*self._turn(node.parts[1], exits), before])
        return self._context.resume(exits)

    def _turn(self, body: Node, exits: list[State]) -> list[State]:
        frame = self._context.frame
        frame.breaks.append(exits)
        frame.continues.append([])
        ends = [self._context.state()] if self._evaluator.run(body) else []
        frame.breaks.pop()
        return ends + frame.continues.pop()

    def _is_stable(self, before: State) -> bool:
        def gist(value: Value) -> object:
            return value.constant, [taint[:2] for taint in value.every_taint]

        now = self._context.frame.variables
        return all(gist(value) == gist(now[name]) for name, value in before.variables.items())

    def run_try(self, node: Node) -> bool:
        body, last, *handlers = node.parts
        before = self._context.state()
        ends = [self._context.state()] if self._evaluator.run(body) else []
        interrupted = merged([before, self._context.state()])
        for handler in handlers:
            self._context.resume([interrupted])
            if self._evaluator.run(handler):
                ends.append(self._context.state())
        self._context.resume(ends or [interrupted])
        return self._evaluator.run(last) and bool(ends)

    def run_switch(self, node: Node) -> bool:
        subject, before = self._evaluator.value(node.parts[0]), self._context.state()
        waiting = self._context.frame.case_ends if node.text else self._context.frame.breaks
        waiting.append([])
        falling: list[State] = []
        is_open = True  # no case so far is sure to be taken
        for case in node.parts[1:]:
            self._context.resume([before])
            tests = [guards.equal(subject, self._evaluator.value(part)) for part in case.parts[1:]]
            may_enter = is_open and (not tests or any(test.truth is not False for test in tests))
            shown = frozenset.intersection(*[test.if_true for test in tests] or [frozenset()])
            entries = [State(before.variables, before.cleared | shown)] if may_enter else []
            is_open &= bool(tests) and not any(test.truth for test in tests)
            goes_on = self._context.resume(entries + falling) and self._evaluator.run(case.parts[0])
            falling = [self._context.state()] if goes_on else []
        return self._context.resume(waiting.pop() + falling + ([before] if is_open else []))
