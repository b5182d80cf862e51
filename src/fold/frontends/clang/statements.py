"""Rules for statements."""

from collections.abc import Callable

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import (
    INIT_RULES,
    STATEMENT_RULES,
    VALUE_RULES,
    Lowering,
    Place,
    rule,
)
from fold.frontends.clang.initializers import copy_initialize
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.objects import exception_name
from fold.frontends.clang.scopes import Target
from fold.frontends.clang.variables import allocate, declare, is_decomposition
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.types import BOOL, scalar


@rule(STATEMENT_RULES, kinds.COMPOUND)
def _compound(lowering: Lowering, node: Node) -> None:
    with lowering.scopes.scope():
        for child in node.children:
            lowering.statement(child)
        lowering.locate_at(node.end, -1)


@rule(STATEMENT_RULES, kinds.EMPTY_STATEMENT)
def _empty(_lowering: Lowering, _node: Node) -> None:
    """Nothing to do."""


@rule(STATEMENT_RULES, kinds.UNEXPOSED_STATEMENT)
def _unexposed(lowering: Lowering, node: Node) -> None:
    children = node.children
    if node.token == "co_return":
        with lowering.scopes.scope():
            # The promise's `return_value` is given the operand, and `return_void` follows it.
            for child in node.operands:
                if lowering.types.of(child).category == types.VOID:
                    lowering.discard(child)
        _leave_function(lowering, [])
    elif children and (len(children) == 1 or children[0].kind == kinds.COMPOUND):
        lowering.statement(children[0])  # with an attribute, or the written body of a coroutine
    elif children:
        lowering.unsupported(node)


def _last_value(lowering: Lowering, node: Node, finish: Callable[[Node], None]) -> None:
    statements = node.children[-1].children
    with lowering.scopes.scope():
        for statement in statements[:-1]:
            lowering.statement(statement)
        if statements and statements[-1].is_expression:
            finish(statements[-1])
        elif statements:
            lowering.statement(statements[-1])


@rule(VALUE_RULES, kinds.STATEMENT_EXPRESSION)
def _statement_value(lowering: Lowering, node: Node) -> int:
    result = lowering.code.register()
    lowering.code.copy(result, lowering.code.integer(0))
    _last_value(lowering, node, lambda last: lowering.code.copy(result, lowering.value(last)))
    return result


@rule(INIT_RULES, kinds.STATEMENT_EXPRESSION)
def _statement_init(lowering: Lowering, node: Node, target: Place) -> bool:
    _last_value(lowering, node, lambda last: lowering.initialize(last, target))
    return True


def branch_on(lowering: Lowering, condition: Node, if_true: int, if_false: int) -> None:
    """Test a full expression: its temporaries die on both ways out."""
    code, scopes = lowering.code, lowering.scopes
    outer = scopes.top
    exits = code.new_block(), code.new_block()
    lowering.full_expression = condition
    lowering.test(condition, *exits)
    for block, target in zip(exits, (if_true, if_false), strict=True):
        code.current = block
        scopes.jump_out((target, outer))
    scopes.top = outer


def _nested(lowering: Lowering, node: Node) -> None:
    with lowering.scopes.scope():
        lowering.statement(node)


def _take_variable(children: list[Node]) -> Node | None:
    """The variable that a condition declares, which libclang lists before everything else."""
    for index, child in enumerate(children[:-1]):
        if child.kind == kinds.VARIABLE or is_decomposition(child):
            return children.pop(index)
    return None


@rule(STATEMENT_RULES, kinds.IF)
def _if(lowering: Lowering, node: Node) -> None:
    code = lowering.code
    children = list(node.children)
    variable = _take_variable(children)
    with lowering.scopes.scope():
        if _has_init_statement(lowering, node, children):
            lowering.statement(children.pop(0))
        if variable is not None:
            declare(lowering, variable)
        if not children[0].is_expression:
            _nested(lowering, children[-1])  # `if consteval`
            return
        condition, *arms = children
        blocks = code.new_block(), code.new_block()
        after = code.new_block()
        branch_on(lowering, condition, *blocks)
        for index, block in enumerate(blocks):
            code.current = block
            if index < len(arms):
                _nested(lowering, arms[index])
            code.jump(after)
        code.current = after


def _has_init_statement(lowering: Lowering, node: Node, children: list[Node]) -> bool:
    if not lowering.symbols.is_cxx or len(children) < 3:
        return False
    if len(children) == 4 or not children[0].is_expression:
        return True
    return children[1].is_expression and len(lowering.printed.header_parts(node) or ()) > 1


def loop_body(lowering: Lowering, body: Node, again: int, exit_: Target) -> None:
    scopes = lowering.scopes
    scopes.breaks.append(exit_)
    scopes.continues.append((again, scopes.top))
    _nested(lowering, body)
    scopes.breaks.pop()
    scopes.continues.pop()
    lowering.code.fall_into(again)


def _loop(
    lowering: Lowering, variable: Node | None, condition: Node | None, step: Node | None, body: Node
) -> None:
    code, scopes = lowering.code, lowering.scopes
    head, again, after = code.new_block(), code.new_block(), code.new_block()
    exit_ = after, scopes.top
    code.fall_into(head)
    with scopes.scope():
        if variable is not None:
            declare(lowering, variable)
        if condition is not None:
            stay, leave = code.new_block(), code.new_block()
            branch_on(lowering, condition, stay, leave)
            code.current = leave
            scopes.jump_out(exit_)
            code.current = stay
        loop_body(lowering, body, again, exit_)
        if step is not None:
            lowering.statement(step)
    code.jump(head)
    code.current = after


@rule(STATEMENT_RULES, kinds.WHILE)
def _while(lowering: Lowering, node: Node) -> None:
    children = list(node.children)
    _loop(lowering, _take_variable(children), children[0], None, children[1])


@rule(STATEMENT_RULES, kinds.FOR)
def _for(lowering: Lowering, node: Node) -> None:
    children = list(node.children)
    variable = _take_variable(children)
    body = children.pop()
    present = [bool(children)] * 3
    if len(children) in (1, 2):
        present = lowering.printed.header_parts(node) or []
    if len(present) != 3 or sum(present) != len(children):
        lowering.unsupported(node, reason="for statement")
        return
    start, condition, step = (children.pop(0) if there else None for there in present)
    with lowering.scopes.scope():
        if start is not None:
            lowering.statement(start)
        _loop(lowering, variable, condition, step, body)


@rule(STATEMENT_RULES, kinds.DO)
def _do(lowering: Lowering, node: Node) -> None:
    code = lowering.code
    body, condition = node.children
    head, again, after = code.new_block(), code.new_block(), code.new_block()
    code.fall_into(head)
    loop_body(lowering, body, again, (after, lowering.scopes.top))
    branch_on(lowering, condition, head, after)
    code.current = after


@rule(STATEMENT_RULES, kinds.SWITCH)
def _switch(lowering: Lowering, node: Node) -> None:
    code, scopes = lowering.code, lowering.scopes
    children = list(node.children)
    variable = _take_variable(children)
    subject, body = children[-2:]
    with scopes.scope():
        if variable is not None:
            declare(lowering, variable)
        note_hidden_statement(lowering, node, subject)
        value = lowering.value(subject)
        lowering.locate(subject)
        after = code.new_block()
        switch = ir.Switch(code.at, value, [], after, written=lowering.is_written(node))
        code.end(switch)
        scopes.switches.append((switch, lowering.scalar_of(lowering.types.of(subject)), scopes.top))
        scopes.breaks.append((after, scopes.top))
        _nested(lowering, body)
        scopes.breaks.pop()
        scopes.switches.pop()
        code.fall_into(after)
    switch.exhaustive = switch.default == after and _names_every_value(lowering, subject, switch)


def note_hidden_statement(lowering: Lowering, node: Node, subject: Node) -> None:
    """libclang drops the init-statement of `switch` and range-for.

    A declaration is found through a use of its variable. Anything else is imprecise.
    """
    if not lowering.symbols.is_cxx or len(lowering.printed.header_parts(node) or ()) < 2:
        return
    for inner in node.walk():
        named = inner.referenced if inner.kind == kinds.NAME else None
        if named is not None and node.location.raw < named.location.raw < subject.location.raw:
            is_hidden = named.kind == kinds.VARIABLE and named.identity != node.children[0].identity
            is_hidden &= not named.spelling.startswith("__")  # as the compiler's own `__begin1`
            if is_hidden and named.identity not in lowering.variables:
                declare(lowering, named)
                return
    lowering.unsupported(node, reason="init-statement")


def _names_every_value(lowering: Lowering, subject: Node, switch: ir.Switch) -> bool:
    values = lowering.types.of(subject.stripped()).enumerators
    return bool(values) and all(
        any(low <= value <= high for low, high, _ in switch.cases) for value in values
    )


@rule(STATEMENT_RULES, kinds.CASE, kinds.DEFAULT)
def _case(lowering: Lowering, node: Node) -> None:
    switch, kind, origin = lowering.scopes.switches[-1]
    block = lowering.code.new_block()
    lowering.code.fall_into(block)
    entry = lowering.scopes.edge_into(block, origin)
    while node.kind in (kinds.CASE, kinds.DEFAULT):
        *bounds, node = node.children
        values = [scalar(kind).wrap(int(bound.evaluate() or 0)) for bound in bounds]
        if values:
            switch.cases.append((values[0], values[-1], entry))
        else:
            switch.default = entry
    lowering.statement(node)


@rule(STATEMENT_RULES, kinds.BREAK)
def _break(lowering: Lowering, _node: Node) -> None:
    lowering.scopes.jump_out(lowering.scopes.breaks[-1])


@rule(STATEMENT_RULES, kinds.CONTINUE)
def _continue(lowering: Lowering, _node: Node) -> None:
    lowering.scopes.jump_out(lowering.scopes.continues[-1])


@rule(STATEMENT_RULES, kinds.LABEL)
def _label(lowering: Lowering, node: Node) -> None:
    lowering.scopes.label(node.spelling)
    for child in node.children:
        lowering.statement(child)


@rule(STATEMENT_RULES, kinds.GOTO)
def _goto(lowering: Lowering, node: Node) -> None:
    lowering.scopes.goto(node.children[0].spelling)


@rule(STATEMENT_RULES, kinds.INDIRECT_GOTO)
def _computed_goto(lowering: Lowering, node: Node) -> None:
    if not lowering.scopes.has_computed_goto:
        # A static table of labels is lowered after this function, too late to number them.
        for inner in lowering.node.walk():
            if inner.kind == kinds.LABEL_ADDRESS:
                lowering.value(inner)
    lowering.scopes.computed_goto(lowering.value(node.children[0]))


@rule(STATEMENT_RULES, kinds.RETURN)
def _return(lowering: Lowering, node: Node) -> None:
    at = lowering.code.at
    outer = lowering.scopes.top
    values: list[int] = []
    result = lowering.result_type
    for returned in node.operands:
        if lowering.result_place is not None:
            if not lowering.returned_variable:
                lowering.initialize(returned, lowering.result_place)
        elif result is None or result.category == types.VOID:
            lowering.discard(returned)
        elif result.category == types.REFERENCE:
            values.append(lowering.bind(returned, result.target))
        else:
            values.append(lowering.value_as(returned, result))
    lowering.code.at = at
    _leave_function(lowering, values)
    lowering.scopes.top = outer


def _leave_function(lowering: Lowering, values: list[int]) -> None:
    lowering.scopes.leave_to(None)
    lowering.code.end(ir.Return(lowering.code.at, values))


@rule(STATEMENT_RULES, kinds.ASM)
def _assembly(lowering: Lowering, node: Node) -> None:
    touched = [lowering.address(lowering.place(operand)) for operand in node.operands]
    lowering.code.opaque("", "inline assembly", touched)


@rule(STATEMENT_RULES, kinds.TRY)
def _try(lowering: Lowering, node: Node) -> None:
    code, scopes = lowering.code, lowering.scopes
    body, *handlers = node.children
    dispatch, after = code.new_block(), code.new_block()
    with scopes.catching(dispatch):
        lowering.statement(body)
    code.jump(after)
    code.current = dispatch
    for handler in handlers:
        lowering.locate(handler)
        variable = next((c for c in handler.children if c.kind == kinds.VARIABLE), None)
        caught, passed = code.new_block(), code.new_block()
        matches = code.integer(1)
        if variable is not None:
            name = exception_name(lowering, lowering.types.of(variable).referent).encode()
            matches = lowering.call_named(
                intrinsics.CATCHES, BOOL, (lowering.string(name), lowering.pointer)
            )
        code.branch(matches, caught, passed)
        code.current = caught
        with scopes.scope():
            if variable is not None:
                _bind_exception(lowering, variable)
            lowering.statement(handler.children[-1])
        code.jump(after)
        code.current = passed
    scopes.resume_unwinding()
    code.current = after


def _bind_exception(lowering: Lowering, variable: Node) -> None:
    thrown = lowering.call_named(intrinsics.EXCEPTION, lowering.pointer)
    place = allocate(lowering, variable)
    if place.type.category == types.REFERENCE:
        lowering.store(place, thrown)
    else:
        copy_initialize(lowering, place, Place(thrown, 0, place.type))
        lowering.destroy_later(place)
