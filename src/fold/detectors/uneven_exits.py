"""The caller's blocks that one way out of a function releases, and another just drops."""

from collections.abc import Iterator
from typing import NamedTuple

from fold.detectors.base import Candidates
from fold.engine.checker import (
    Candidate,
    CheckContext,
    Loaded,
    MemoryObject,
    Possible,
    Provenance,
    Site,
    names,
    suppressions,
)
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ZERO, Term

_NULLS = ("u1", "p32", "p64")  # the types whose zero says that the function has failed


class _Exit(NamedTuple):
    path: PathCondition
    site: Site


# A block, and the result with which an argument must be released; None for a member's old block.
_Key = tuple[MemoryObject, int | None]


class UnevenExits:
    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._releases: dict[_Key, Provenance] = {}
        self._drops: dict[_Key, list[_Exit]] = {}

    def at_exit(self, result: Term | None) -> Candidates:
        context = self._context
        if names.is_finalizer(context.function.name):
            return
        keys = [*self._arguments(result), *self._replaced_members()]
        for key in dict.fromkeys([*keys, *(it for it in self._drops if it[1] is None)]):
            block, given = key[0], context.path.assume(logic.truth(key[0].base))
            if given is None:
                continue
            status = given.simplify(context.status(block))
            if status is ZERO and key in keys and not block.is_shared:
                self._drops.setdefault(key, []).append(_Exit(context.path, context.site))
            elif status.op == terms.MARK or key[1] is None:
                for _, mark in context.marks_in(status):
                    if not mark.info.is_sometimes:
                        self._releases.setdefault(key, mark.info)
            release = self._releases.get(key)
            for path, site in self._drops.pop(key, ()) if release else ():
                assert release is not None
                yield _candidate(key, release, path, site)

    def _arguments(self, result: Term | None) -> Iterator[_Key]:
        """A caller cannot tell two failures with one result apart. A bad call is its own fault."""
        context, kind = self._context, self._context.function.body.result
        if result is None or result.low != result.high or (result.low == 0) != (kind in _NULLS):
            return
        literals = context.path.literals()
        if literals and literals[-1].sources != terms.PARAMETER:
            for pointer in context.parameters:
                block = context.all_targets(pointer)[0].object if pointer.is_pointer else None
                if block is not None:
                    yield block, result.low

    def _replaced_members(self) -> Iterator[_Key]:
        context = self._context
        for holder in context.parameters:
            obj = context.all_targets(holder)[0].object if holder.is_pointer else None
            for block, held in context.members_of(holder) if obj and obj.pointer_offsets else ():
                value = context.path.simplify(held)
                is_replaced = not value.symbols & block.base.symbols
                is_replaced &= all(it.block is not block for it in context.failed_reallocs)
                if is_replaced and (value.sources & terms.ADDRESS or not value.high):
                    yield block, None


def _candidate(key: _Key, release: Provenance, path: PathCondition, site: Site) -> Candidate:
    block, result = key
    name = block.member.rpartition(".")[2] or block.base.name
    message = (
        f"`{name}` has been overwritten, and its old block is lost here"
        if result is None
        else f"`{name}` is not released here, though it is when the function fails in another way"
    )
    elsewhere = Provenance(release.site, path, "it is released here, on another way out")
    claim = Possible("contradiction", logic.truth(block.base), elsewhere, path=path)
    doubt = suppressions.COUNTED_RELEASE if _counts_references(block, path) else None
    return Candidate(claim, message, name, block, site=site, path=path, doubt=doubt)


def _counts_references(block: MemoryObject, path: PathCondition) -> bool:
    """As in `if (--block->users) return;`."""
    tested = terms.symbols_in(terms.mask_of(path.literals()[-1:]))
    return any(
        type(it.info) is Loaded and it.info.base is block.base and not it.is_pointer
        for it in tested
    )
