from collections.abc import Iterator

from fold.detectors.base import Inspection, quoted
from fold.engine.proofs.decisions import assigns_member
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir import instructions as ir
from fold.ir.program import ANY_MEMORY, Body

_Place = tuple[int, int]  # a block, and an instruction in it
_RETURNS_TWICE = ("setjmp", "vfork", "getcontext")


class RedundantStore(Inspection):
    """A scalar is assigned a value that is overwritten unread, or that it already has.

    Covers local variables whose address is never taken, and members that are assigned through a
    pointer.

        status = open_port();
        status = send_hello();

    Not reported: objects of classes; volatile, global and escaped variables; values that an
    exception handler may read; constant initializers, and pointers set to null; a last value that
    is merely left unused; assignments in macros and templates; and variables that an inactive `#if`
    branch or an empty macro names.
    """

    name = "redundant-store"
    cwe = 563
    confidence = "heuristic"
    needs_agreement = True

    def results(self, queries: Queries) -> list[LocalResult]:
        body = queries.body
        if not body.is_written or any(
            it.name.endswith(_RETURNS_TWICE) for *_, it in queries.calls()
        ):
            return []
        results = [*_overwritten_variables(body), *_overwritten_members(body)]
        overwriting = {at for result in results for at, _ in result.steps}
        for at, name in _repeated(queries):
            if at not in overwriting and all(result.at != at for result in results):
                results.append(
                    LocalResult(at, f"{quoted(name, 'this member')} already has this value", name)
                )
        return results


def _unread(at: int, name: str, overwriting: int) -> LocalResult:
    message = f"this value of {quoted(name, 'the member')} is overwritten before anything reads it"
    return LocalResult(at, message, name, ((overwriting, "it is overwritten here"),))


def _is_defensive(body: Body, step: ir.Copy | ir.Store, value: int) -> bool:
    return value < 0 and (step.written == ir.INITIALIZER or type(body.constants[~value]) is ir.Null)


def _overwritten_variables(body: Body) -> Iterator[LocalResult]:
    for number, block in enumerate(body.blocks):
        for index, step in enumerate(block.instructions):
            if (
                type(step) is not ir.Copy
                or not step.written
                or body.names[step.dest] in body.unsure
            ):
                continue
            is_copied = step.written == ir.INITIALIZER and step.source in body.variables
            if not is_copied and not _is_defensive(body, step, step.source):
                later = _overwritten_at(body, step, (number, index + 1))
                if later:
                    yield _unread(step.at, body.names[step.dest], later)


def _overwritten_at(body: Body, store: ir.Copy, start: _Place) -> int:
    """The place of a later assignment, if there is one and no path reads the value before."""
    seen, pending, overwriting = {start}, [start], 0
    while pending:
        number, first = pending.pop()
        block = body.blocks[number]
        following = []
        for step in block.instructions[first:]:
            if type(step) is not ir.End and store.dest in ir.operands(step):
                return 0
            if type(step) is ir.Call and step.unwind != ir.NO_BLOCK:
                following.append(step.unwind)
            if ir.destination(step) == store.dest:
                if type(step) is ir.Copy and step is not store and step.written == ir.ASSIGNMENT:
                    overwriting = overwriting or step.at
                break
        else:
            if store.dest in ir.operands(block.terminator):
                return 0
            following = block.successors()
        pending += [(target, 0) for target in following if (target, 0) not in seen]
        seen.update(pending)
    return overwriting


def _overwritten_members(body: Body) -> Iterator[LocalResult]:
    """Within one block, with no read or call between that could see the first value."""
    for block in body.blocks if ANY_MEMORY not in body.unsure else ():
        unread: dict[tuple[int, int, str], ir.Store] = {}
        for step in block.instructions:
            if type(step) is ir.Store and assigns_member(step):
                earlier = unread.get((step.address, step.offset, step.type))
                if earlier and not _is_defensive(body, earlier, earlier.value):
                    yield _unread(earlier.at, earlier.field.rpartition(".")[2], step.at)
                unread[step.address, step.offset, step.type] = step
            elif isinstance(step, ir.Load | ir.Call | ir.CopyBytes | ir.Opaque):
                unread.clear()
            elif unread:
                unread = {key: it for key, it in unread.items() if key[0] != ir.destination(step)}


def _repeated(queries: Queries) -> Iterator[tuple[int, str]]:
    """Restating an initializer, as in `int i = 0; for (i = 0; …`, is a habit and no mistake."""
    body = queries.body
    stores = {
        step.at: step
        for step in body.instructions()
        if (type(step) is ir.Copy or type(step) is ir.Store) and step.written == ir.ASSIGNMENT
    }
    initialized = {
        (step.dest, step.source)
        for step in body.instructions()
        if type(step) is ir.Copy and step.written == ir.INITIALIZER and step.source < 0
    }
    for at in queries.decisions().idle_stores if stores else ():
        step = stores[at]
        if isinstance(step, ir.Store):
            if not _is_defensive(body, step, step.value):
                yield at, step.field.rpartition(".")[2]
        elif not (
            (step.dest, step.source) in initialized or _is_defensive(body, step, step.source)
        ):
            yield at, body.names[step.dest]
