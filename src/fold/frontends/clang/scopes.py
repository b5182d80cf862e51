"""What must happen when control leaves a scope, normally, by a jump or by an exception."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import final

from fold.ir import instructions as ir
from fold.ir.builder import Builder


@final
class Cleanup:
    """One entry of a stack that is shared by all the points which see it."""

    def __init__(
        self,
        outer: "Cleanup | None",
        owner: int | None,
        action: Callable[[], None] | None = None,
        handler: int = ir.NO_BLOCK,
        only_on_throw: bool = False,
    ) -> None:
        self.outer = outer
        self.owner = owner  # the slot that it ends or destroys
        self.action = action
        self.handler = handler
        self.only_on_throw = only_on_throw
        self.landing = ir.NO_BLOCK

    @property
    def ends_slot(self) -> bool:
        return self.action is None and self.owner is not None


Target = tuple[int, Cleanup | None]  # a block, and the cleanups that are pending there


def _chain(top: Cleanup | None) -> Iterator[Cleanup]:
    while top is not None:
        yield top
        top = top.outer


@final
class Scopes:
    def __init__(self, code: Builder) -> None:
        self.code = code
        self.top: Cleanup | None = None
        self.breaks: list[Target] = []
        self.continues: list[Target] = []
        self.switches: list[tuple[ir.Switch, str, Cleanup | None]] = []
        self._dispatchers: dict[Cleanup | None, tuple[int, ir.Switch]] = {}
        self._labels: dict[str, Target] = {}
        self._gotos: list[tuple[str, int, int, Cleanup | None]] = []
        self._conditional_depth = 0

    def begin(self, slot: int) -> None:
        self.code.emit(ir.Begin(self.code.at, slot))
        self.top = Cleanup(self.top, slot)

    def on_exit(
        self, action: Callable[[], None], owner: int | None = None, only_on_throw: bool = False
    ) -> None:
        if self._conditional_depth:
            action = self._only_if_reached(action)
        self.top = Cleanup(self.top, owner, action, only_on_throw=only_on_throw)

    def _only_if_reached(self, action: Callable[[], None]) -> Callable[[], None]:
        code = self.code
        reached = code.register()
        code.blocks[0].instructions.insert(0, ir.Copy(0, reached, code.integer(0)))
        code.copy(reached, code.integer(1))

        def guarded() -> None:
            run, after = code.new_block(), code.new_block()
            code.branch(reached, run, after)
            code.current = run
            code.copy(reached, code.integer(0))
            action()
            code.fall_into(after)

        return guarded

    @contextmanager
    def conditional(self) -> Iterator[None]:
        """Inside, temporaries are made on some paths through the full expression only."""
        self._conditional_depth += 1
        yield
        self._conditional_depth -= 1

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer, depth = self.top, self._conditional_depth
        self._conditional_depth = 0
        yield
        self.leave_to(outer)
        self.top, self._conditional_depth = outer, depth

    @contextmanager
    def catching(self, handler: int) -> Iterator[None]:
        outer = self.top
        self.top = Cleanup(outer, None, handler=handler)
        yield
        self.top = outer

    def leave_to(self, outer: Cleanup | None) -> None:
        for cleanup in _chain(self.top):
            if cleanup is outer:
                return
            self._run(cleanup)

    def close_except(self, outer: Cleanup | None, owner: int) -> None:
        """End a full expression, but extend the life of the temporary in slot `owner`."""
        kept: list[Cleanup] = []
        for cleanup in _chain(self.top):
            if cleanup is outer:
                break
            if cleanup.owner == owner:
                kept.append(cleanup)
            else:
                self._run(cleanup)
        self.top = outer
        for cleanup in reversed(kept):
            self.top = Cleanup(self.top, owner, cleanup.action)

    def _run(self, cleanup: Cleanup) -> None:
        if cleanup.action is not None:
            if not cleanup.only_on_throw:
                cleanup.action()
        elif cleanup.owner is not None:
            self.code.emit(ir.End(self.code.at, cleanup.owner))

    def jump_out(self, target: Target) -> None:
        self.leave_to(target[1])
        self.code.jump(target[0])

    def unwind_target(self) -> tuple[int, bool]:
        """The block that an exception goes to from here, and whether a handler may catch it."""
        in_try = any(cleanup.handler != ir.NO_BLOCK for cleanup in _chain(self.top))
        return self._landing(self.top), in_try

    def _landing(self, top: Cleanup | None) -> int:
        for cleanup in _chain(top):
            if cleanup.handler != ir.NO_BLOCK:
                return cleanup.handler
            if cleanup.action is None:
                continue
            if cleanup.landing == ir.NO_BLOCK:
                resume = self.code.current
                cleanup.landing = self.code.current = self.code.new_block()
                cleanup.action()
                self._continue_unwinding(cleanup.outer)
                self.code.current = resume
            return cleanup.landing
        return ir.NO_BLOCK

    def resume_unwinding(self) -> None:
        self._continue_unwinding(self.top)

    def _continue_unwinding(self, top: Cleanup | None) -> None:
        target = self._landing(top)
        at = self.code.at
        self.code.end(ir.Unwind(at) if target == ir.NO_BLOCK else ir.Jump(at, target))

    def label(self, name: str) -> None:
        block = self.code.new_block()
        self.code.fall_into(block)
        self._labels[name] = block, self.top

    def goto(self, name: str) -> None:
        self.code.jump(self._edge_to(name, self.top))

    @property
    def has_computed_goto(self) -> bool:
        return bool(self._dispatchers)

    def computed_goto(self, address: int) -> None:
        """All such jumps of one scope share a switch, so an interpreter loop has few edges."""
        code = self.code
        origin = self.top
        while origin is not None and origin not in self._dispatchers and origin.ends_slot:
            origin = origin.outer
        if origin not in self._dispatchers:
            origin = self.top
            block = code.new_block()
            switch = ir.Switch(code.at, code.register(), [], code.new_block(), exhaustive=True)
            code.blocks[block].terminator = switch
            self._dispatchers[origin] = block, switch
        block, switch = self._dispatchers[origin]
        code.copy(switch.value, address)
        self.jump_out((block, origin))

    def _edge_to(self, name: str, top: Cleanup | None) -> int:
        edge = self.code.new_block()
        self._gotos.append((name, edge, self.code.at, top))
        return edge

    def edge_into(self, block: int, origin: Cleanup | None) -> int:
        """A way into `block`, which stands here, from a point that saw only `origin`."""
        if origin is self.top:
            return block
        resume = self.code.current
        edge = self.code.current = self.code.new_block()
        self._cross(origin, self.top, block)
        self.code.current = resume
        return edge

    def _cross(self, origin: Cleanup | None, destination: Cleanup | None, block: int) -> None:
        here, there = list(_chain(origin)), list(_chain(destination))
        for cleanup in here:
            if cleanup not in there:
                self._run(cleanup)
        for cleanup in there:
            if cleanup not in here and cleanup.ends_slot:
                assert cleanup.owner is not None
                self.code.emit(ir.Begin(self.code.at, cleanup.owner, resumes=True))
        self.code.jump(block)

    def resolve_gotos(self, label_numbers: dict[str, int]) -> None:
        for top, (_, switch) in self._dispatchers.items():
            self.code.at = switch.at
            for name, number in label_numbers.items():
                if name in self._labels:
                    switch.cases.append((number, number, self._edge_to(name, top)))
        for name, edge, at, top in self._gotos:
            if name in self._labels:
                block, destination = self._labels[name]
                self.code.current, self.code.at = edge, at
                self._cross(top, destination, block)
