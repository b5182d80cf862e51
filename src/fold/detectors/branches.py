"""What the detectors of tests with only one outcome share."""

from typing import NamedTuple

from fold.detectors.base import quoted
from fold.engine.proofs.decisions import Decided, Decisions
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.printer import condition_text
from fold.ir.program import Block, Body, Program


class OneWay(NamedTuple):
    test: Decided
    statement: int  # the place of the first statement that it keeps from running, or 0
    is_case: bool
    text: str

    @property
    def outcome(self) -> str:
        return f"{quoted(self.text, 'this condition')} is always {str(self.test.holds).lower()}"

    def result(self, at: int, message: str, *steps: tuple[int, str]) -> LocalResult:
        causes = tuple((cause, "this test settles it") for cause in self.test.causes[-3:])
        return LocalResult(at, message, self.outcome, (*causes, *steps))


def has_tests(body: Body) -> bool:
    return body.is_written and any(getattr(it.terminator, "written", False) for it in body.blocks)


def one_way_tests(queries: Queries) -> list[OneWay]:
    return judged(queries.decisions()) if has_tests(queries.body) else []


def judged(decisions: Decisions) -> list[OneWay]:
    body, found = decisions.body, []
    claimed = set(decisions.reached)
    for test in decisions.decided:
        starts = [] if test.untaken in claimed else [test.untaken]
        dead = post_order(
            starts, lambda block: [b for b in body.blocks[block].successors() if b not in claimed]
        )
        claimed.update(dead)
        blocks = [body.blocks[index] for index in reversed(dead)]
        if not any(_gives_up(decisions.program, body, block) for block in blocks[:3]):
            statement = next((block.statement for block in blocks if block.statement), 0)
            steps, end = body.blocks[test.block].instructions, body.blocks[test.block].terminator
            if type(end) is ir.Switch and all(map(_only_leaves, blocks)):
                continue  # compilers ask for a `case` for each enumerator
            last = steps[-1] if steps else None
            text = condition_text(body, end, last) if type(end) is ir.Branch else ""
            found.append(OneWay(test, statement, type(end) is ir.Switch, text))
    return found


def _only_leaves(block: Block) -> bool:
    is_idle = all(type(step) is ir.End for step in block.instructions)
    return is_idle and not ir.operands(block.terminator)


def _gives_up(program: Program, body: Body, block: Block) -> bool:
    """`if (impossible) abort();` is an assert, written out."""
    callees = [body.function_named(it.callee) for it in block.instructions if type(it) is ir.Call]
    declared = filter(None, map(program.declarations.get, callees))
    return any(it.no_return and it.system for it in declared)
