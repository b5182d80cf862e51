"""Writes what a caller does once the entry has its input: works through it, and reads results."""

from functools import partial
from typing import Final, final

from fold.frontends.clang.prototypes import Prototype
from fold.hunt import vocabulary
from fold.hunt.arguments import MOST_INDEXES
from fold.hunt.calls import Calls, Made
from fold.hunt.code import Code, Line
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.operations import Operations
from fold.hunt.results import Object
from fold.hunt.vocabulary import says

_MOST_GETTERS: Final = (20, 8, 4)  # of what the entry gives, of what such a getter gives, …
_MOST_DRIVERS: Final = 4


@final
class Consumer:
    def __init__(self, entry: Prototype, code: Code, calls: Calls, lifecycles: Lifecycles) -> None:
        self.work = [entry.symbol]  # the calls that go through the input
        self._code = code
        self._calls = calls
        self._lifecycles = lifecycles
        self._operations = Operations(lifecycles)
        self._used: set[str] = set()
        is_setter = says(entry.name, vocabulary.CHANGES | vocabulary.PRODUCES)
        self._is_fed = not is_setter or says(entry.name, vocabulary.TAKES_INPUT | vocabulary.PARSES)

    def use_all(self, objects: list[Object]) -> None:
        self._used.update(it.handle for it in objects)
        for found in objects:
            self._use(found, 0)

    def _use(self, found: Object, depth: int, is_made: bool = True) -> None:
        """An object that is walked through is read first, since it ends in no useful state."""
        code = self._code
        with code.scope():
            if found.is_pointer and found.may_be_null:
                code.open(f"if ({found.name})")
            code.alive |= {found.handle: found.name} if found.is_pointer else {}
            is_own = is_made and not found.is_const
            ways = self._ways(found) if is_own and self._is_fed else []
            self.work += [it.symbol for it in ways]
            walks = [
                self._operations.is_repeatable(it) or says(it.name, vocabulary.STEPS) for it in ways
            ]
            if any(walks):
                with code.scope():
                    if not all(walks):  # a getter may take what the whole decoder needs
                        code.open(f"if ({code.choice()} % 2)")
                    self._read(found, depth)
                self._drive(ways, found, depth, "")
            else:
                is_sound = code.fresh("is_sound") if ways else ""
                with code.scope():
                    if ways:
                        code.add(f"int {is_sound} = 1;")
                        self._drive(ways, found, depth, is_sound)
                        code.open(f"if ({is_sound})")
                    self._read(found, depth)
            for function in self._operations.resets(found.handle)[:is_own]:
                with code.attempt():
                    self._call(function, found, depth, leads_on=False)

    def _is_done(self, function: Prototype) -> bool:
        is_step = self._operations.is_step_of(function, self.work)
        return is_step or function.symbol in self._code.calls

    def _ways(self, found: Object) -> list[Prototype]:
        """The driver that reaches most, and the others that the project's users call."""
        receivers = self._operations.receivers(found.handle) * self._code.is_served
        drivers = [
            it
            for it in (*receivers, *self._operations.drivers(found.handle))
            if not self._is_done(it)
            and self._code.can_write(partial(self._run, it, found, len(_MOST_GETTERS), ""))
        ]
        others = [it for it in drivers[1:] if it.symbol in self._lifecycles.habits.before]
        return [*drivers[:1], *others][:_MOST_DRIVERS]

    def _drive(self, ways: list[Prototype], found: Object, depth: int, is_sound: str) -> None:
        """The input chooses one of them. If that fails, the variable `is_sound` is cleared."""
        code, called = self._code, []
        start = len(code.calls)
        if ways[1:]:
            code.add(f"unsigned {(way := code.fresh('way'))} = {code.choice()} % {len(ways)};")
        for number, function in enumerate(ways):
            with code.scope():
                if ways[1:]:
                    code.open(f"if ({way} == {number})")
                with code.attempt():
                    self._run(function, found, depth, is_sound)
            called += code.calls[start:]
            del code.calls[start:]  # each way has to take the first steps itself
        code.calls += called

    def _run(self, driver: Prototype, found: Object, depth: int, is_sound: str) -> None:
        """The decoding that its callers do first cannot be done without, and has to succeed."""
        code, more = self._code, ""
        with code.scope():
            if code.is_cxx:
                code.open("try", f"}} catch (...) {{{is_sound and f' {is_sound} = 0; '}}}")
            for earlier in self._decoding_before(driver):
                if success := self._calls.call(earlier, found, uses_result=True).success:
                    code.open(f"if ({success})")
            self._prepare(driver, found, depth)
            if self._operations.is_repeatable(driver):
                turns = "FUZZ_READS" if self._operations.gives_count(driver) else "FUZZ_TURNS"
                code.open(f"for (int {(more := code.fresh('more'))} = {turns}; {more}-- > 0;)")
            made = self._calls.call(driver, found, uses_result=True)
            test = made.success or next((it.name for it in made.objects if it.is_pointer), "")
            if more:
                code.add(f"if (!({test})) {more} = 0;" if test else f"{more} = 0;")
            elif is_sound and test:
                code.add(f"if (!({test})) {is_sound} = 0;")
            self._follow(driver, found, made, depth, leads_on=True)

    def _read(self, found: Object, depth: int) -> None:
        """Calls the getters that can be called. One that leads to another type does not count."""
        getters = self._operations.getters(found.handle, found.is_const)
        # Where C functions promise to leave it as it is, the others may move it or spoil it.
        pure = [it for it in getters if it.owner is None and self._lifecycles.only_reads(it)]
        for group in (pure, [it for it in getters if it not in pure]):
            self._call_getters(group, found, depth)

    def _call_getters(self, getters: list[Prototype], found: Object, depth: int) -> None:
        most = _MOST_GETTERS[depth]
        for function in getters:
            leads_on = depth + 1 < len(_MOST_GETTERS) and any(
                map(self._is_new, self._operations.handles_given(function))
            )
            leads_on &= not says(function.name, vocabulary.NEIGHBOUR)  # of a root
            is_due = not self._decoding_before(function) and not self._is_done(function)
            if (most > 0 or leads_on) and is_due:
                with self._code.attempt():
                    self._prepare(function, found, depth)
                    self._call(function, found, depth, leads_on)
                    most -= 1

    def _decoding_before(self, function: Prototype) -> list[Prototype]:
        return [
            it
            for it in self._operations.prerequisites(function)
            if says(it.name, vocabulary.DRIVES) and it.symbol not in self._code.calls
        ]

    def _prepare(self, function: Prototype, found: Object, depth: int) -> None:
        for earlier in self._operations.prerequisites(function):
            if earlier.symbol not in self._code.calls:
                with self._code.attempt():
                    self._call(earlier, found, depth, leads_on=False)

    def _is_new(self, handle: str) -> bool:
        if not handle or handle in self._used:
            return False
        return bool(self._operations.getters(handle, False) or self._operations.drivers(handle))

    def _call(self, function: Prototype, found: Object, depth: int, leads_on: bool) -> None:
        code, start = self._code, len(self._code.lines)
        with code.scope():
            if code.is_cxx:
                code.open("try", "} catch (...) {}")
            given = self._each_index(function, found)
            made = self._calls.call(function, found, given, leads_on)
            self._follow(function, found, made, depth, leads_on)
        if code.is_cxx and len(code.lines) == start + 3:
            head, call, tail = code.lines[start:]
            code.lines[start:] = [Line(head.depth, f"try {{ {call.text} {tail.text}", call.cause)]

    def _each_index(self, getter: Prototype, found: Object) -> dict[int, str] | None:
        """Opens a loop over the first elements, if the library says how many there are."""
        counter = self._operations.counter(getter, found.handle)
        if counter is None or self._calls.is_banned(getter) or self._calls.is_banned(counter):
            return None
        index, count = self._code.fresh("at"), self._calls.value_of(counter, found)
        test = f"{index} < {MOST_INDEXES} && {index} < (long){count}"
        self._code.open(f"for (int {index} = 0; {test}; {index}++)", cause=counter.symbol)
        uses = self._lifecycles.uses[getter.symbol]
        return {at: index for at, use in enumerate(uses) if use.purpose == "number"}

    def _follow(
        self, function: Prototype, found: Object, made: Made, depth: int, leads_on: bool
    ) -> None:
        for other in made.objects if depth + 1 < len(_MOST_GETTERS) else ():
            if self._is_new(other.handle) and (leads_on or not other.is_pointer):
                self._used.add(other.handle)
                if made.success:
                    self._code.open(f"if ({made.success})")
                self._use(other, depth + 1, self._operations.derives(function, found.handle))
