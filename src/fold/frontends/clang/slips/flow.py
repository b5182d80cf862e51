"""Control flow that goes on where it was meant to stop."""

import itertools
import re
from typing import Final, NamedTuple

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.purity import is_pure
from fold.frontends.clang.slips.tree import (
    JUMPS,
    STEPS,
    Fault,
    Faults,
    Tree,
    assignment,
    local,
    meaning,
    names,
    receiver,
)
from fold.frontends.clang.symbols import never_returns
from fold.frontends.clang.texts import CONDITIONAL_DIRECTIVE

_LABELS: Final = (kinds.CASE, kinds.DEFAULT)
_MEANT: Final = re.compile(
    rb"(?i)fall|thr(?:u|ough)\b|no\W*break|(?://|/\*).*(?:continu|drop|intent|also|next case)"
)
_LEAST_CLOSED: Final = 2  # other cases, which show how the switch is meant


class _Case(NamedTuple):
    label: Node
    statements: list[Node]


def missing_breaks(tree: Tree) -> Faults:
    """Only where the code shows that the case is not meant to go on, and nothing says it is."""
    for switch in tree.of(kinds.SWITCH):
        cases = _cases(switch.children[-1])
        falling = [it for it in itertools.pairwise(cases) if not _is_closed(tree, it[0])]
        if len(falling) != 1:
            continue
        case, following = falling[0]
        gap = tree.texts.between(case.statements[-1].start, following.statements[0].start)
        if _MEANT.search(gap) or CONDITIONAL_DIRECTIVE.search(gap) or following.label.in_macro:
            continue
        if reason := _why_unmeant(tree, case, following, len(cases) - 2):
            steps = ((following.label, "the next case begins here"),)
            yield Fault(case.statements[-1], f"this case has no `break`, {reason}", steps=steps)


def _cases(body: Node) -> list[_Case]:
    found: list[_Case] = []
    for statement in body.children if body.kind == kinds.COMPOUND else []:
        if statement.kind in _LABELS:
            found.append(_Case(statement, []))
        while statement.kind in _LABELS:
            statement = statement.children[-1]
        if found:
            is_block = statement.kind == kinds.COMPOUND and bool(statement.children)
            found[-1].statements.extend(statement.children if is_block else [statement])
    return found


def _is_closed(tree: Tree, case: _Case) -> bool:
    """Or it may be: its last statement leaves on some of its ways."""
    written = [it for it in case.statements if it.kind != kinds.EMPTY_STATEMENT]
    for node in written[-1].walk(into_lambdas=False) if written else []:
        callee = node.referenced if node.kind == kinds.CALL else None
        if node.kind in {*JUMPS, kinds.LABEL, kinds.INDIRECT_GOTO, *_LABELS} or (
            callee is not None and never_returns(callee, tree.type_of(callee))
        ):
            return True
    return not written or any(it.stripped().kind in JUMPS for it in written)


def _why_unmeant(tree: Tree, case: _Case, following: _Case, others: int) -> str:
    mine = [it.stripped() for it in case.statements]
    theirs = [it.stripped() for it in following.statements]
    stored, again = assignment(mine[-1]), assignment(theirs[0])
    if stored and again and meaning(stored[0]) == meaning(again[0]) and is_pure(tree, again[0]):
        is_read = any(it.spelling == stored[0].spelling for it in again[1].walk())
        if not is_read:
            return f"so the next one overwrites `{tree.written(stored[0])}`"
    if others < _LEAST_CLOSED or theirs[0].kind == kinds.BREAK:
        return ""
    if theirs[0].kind == kinds.THROW:
        return "so it runs into the `throw` of the next one"
    if all(it.kind == kinds.COMPOUND_ASSIGNMENT for it in mine):
        return ""  # the tail of an unrolled loop adds each case to the next
    work = [_gist(it) for it in theirs if it.kind != kinds.BREAK]
    if [_gist(it) for it in mine] == work:
        return "unlike the next one, which does the same kind of work"
    return ""


def _gist(statement: Node) -> tuple[int, str]:
    """What it calls, or what it changes."""
    if statement.kind in (kinds.BINARY, kinds.COMPOUND_ASSIGNMENT, kinds.UNARY):
        return statement.kind, statement.children[0].stripped().spelling
    holder = receiver(statement) if statement.kind == kinds.CALL else None
    return statement.kind, statement.spelling + (holder.spelling if holder else "")


def endless_loops(tree: Tree) -> Faults:
    for loop in tree.of(kinds.FOR):
        if len(loop.children) > 2 and _steps_away(tree, loop.children[-3], loop.children[-2]):
            yield Fault(loop.children[-2], "this step leads away from the loop's limit")
    for loop in tree.of(kinds.WHILE):
        test = loop.children[0]
        variables = _only_variables(tree, test) if len(loop.children) == 2 else []
        if (
            variables
            and not any(_may_change(tree, it, loop) for it in variables)
            and not any(_may_leave(tree, it) for it in loop.children[1].walk())
            and not CONDITIONAL_DIRECTIVE.search(tree.texts.between(loop.start, loop.end))
        ):
            message = f"nothing in this loop changes `{variables[0].spelling}`, so it never ends"
            yield Fault(test, message)


def _steps_away(tree: Tree, test: Node, step: Node) -> bool:
    """An unsigned counter may be meant to wrap."""
    if test.kind != kinds.BINARY or step.kind != kinds.UNARY or step.operator not in STEPS:
        return False
    counter = local(step.children[0])
    if counter is None or not names(test.children[0].stripped(), counter):
        return False
    if "+" in step.operator:
        return test.operator in (">", ">=") and test.children[1].evaluate() == 0
    return test.operator in ("<", "<=") and tree.type_of(counter).scalar[:1] == "i"


def _only_variables(tree: Tree, test: Node) -> list[Node]:
    """Those of a test that reads nothing but plain locals. A lone flag may mean `for ever`."""
    found = []
    for node in test.walk():
        variable = local(node) if node.kind == kinds.NAME else None
        if variable is not None:
            ctype = tree.type_of(variable)
            if ctype.is_volatile or ctype is not tree.type_of(node) or ctype.scalar in ("", "u1"):
                return []
            found.append(variable)
        elif (node.kind == kinds.UNARY and node.operator != "!") or node.kind in (
            kinds.NAME,
            kinds.MEMBER,
            kinds.CALL,
            kinds.SUBSCRIPT,
        ):
            return []
    is_flag = len(found) == 1 and not tree.type_of(found[0]).is_pointer
    return [] if is_flag and test.stripped().kind != kinds.BINARY else found


def _may_change(tree: Tree, variable: Node, loop: Node) -> bool:
    """In the loop, or through a pointer, a reference or a capture that is made anywhere."""
    for mention in tree.mentions(variable):
        if not tree.is_read(mention):
            user = tree.user(mention)
            is_store = assignment(user) is not None or user.kind == kinds.COMPOUND_ASSIGNMENT
            if not is_store or tree.is_inside(mention, loop) or tree.around(mention, kinds.LAMBDA):
                return True
    return False


def _may_leave(tree: Tree, node: Node) -> bool:
    callee = node.referenced if node.kind == kinds.CALL else None
    if callee is not None:
        return never_returns(callee, tree.type_of(callee))
    return node.kind in {*JUMPS, kinds.ASM} and node.kind != kinds.CONTINUE
