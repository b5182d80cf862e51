"""Writes calls as a careful user would: with the objects that they need made first."""

from collections.abc import Mapping, Set
from typing import Final, NamedTuple, final

from fold.confirm.model import Unsupported
from fold.frontends.clang.prototypes import Member, Prototype, Record, Type
from fold.hunt import vocabulary
from fold.hunt.arguments import Arguments
from fold.hunt.code import Code
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.members import Members
from fold.hunt.operations import Operations
from fold.hunt.parameters import INPUTS, Use, handle_of
from fold.hunt.results import Object, Results, noun
from fold.hunt.stand_ins import SOURCE
from fold.hunt.vocabulary import is_length, says

_DEEPEST: Final = 3  # objects that are made to make another
_TABLE_POINTER: Final = 8  # bytes, which is all that an interface holds
_MOST_SETTERS: Final = 24
_MOST_WAYS: Final = 3  # to initialize one type
_STARTING: Final = "_".join(vocabulary.INITIALIZES | vocabulary.DEFAULTS)


class Made(NamedTuple):
    objects: list[Object]  # that the call has filled or given
    success: str  # the test for it, if it is known


@final
class Calls:
    def __init__(self, code: Code, lifecycles: Lifecycles, banned: Set[str]) -> None:
        """`banned` holds the causes of lines that have proved wrong."""
        self.arguments = Arguments(code, lifecycles.habits, lifecycles.records)
        self._stand_ins = self.arguments.stand_ins
        self._members = Members(code, self.arguments, lifecycles)
        self._results = Results(code, self.arguments, lifecycles, banned)
        self._code = code
        self._lifecycles = lifecycles
        self._operations = Operations(lifecycles)
        self._habits = lifecycles.habits
        self._banned = banned
        self._making: list[str] = []
        self._declared: set[str] = set()  # variables that no function of the library has set up

    def slot(self, function: Prototype, index: int | None) -> str:
        return self._habits.slot(function.symbol, index, len(function.parameters))

    def is_banned(self, function: Prototype) -> bool:
        return function.symbol in self._banned

    def value_of(self, function: Prototype, subject: Object) -> str:
        """An expression for a call that takes nothing else."""
        self._code.headers.append(function.header)
        if function.role == "method":
            return f"{subject.member(function.short_name)}()"
        return f"{function.name}({subject.passed_as(function.parameters[0].type)})"

    def call(
        self,
        function: Prototype,
        subject: Object | None = None,
        given: Mapping[int, str] | None = None,
        uses_result: bool = False,
    ) -> Made:
        """With a subject, only what is known to be right is passed. `given` holds the input."""
        code = self._code
        if self.is_banned(function) and given is None:
            raise Unsupported("the call has proved to be a misuse")
        code.headers.append(function.header)
        code.calls.append(function.symbol)
        objects: list[Object] = []
        if function.role == "method":
            assert function.owner is not None
            objects.append(subject or self._make(function, Member("", function.owner), True))
        outputs: list[tuple[int, str, Type]] = []
        passed = self._pass_all(function, subject, dict(given or {}), objects, outputs)
        if function.role == "constructor":
            return Made([self._construct(function, passed)], "")
        callee = function.name
        if function.role == "method":
            callee = objects[0].member(function.short_name)
        success, result = self._results.of_call(function, f"{callee}({passed})", uses_result)
        for index, name, type_ in outputs:
            objects += self._results.take(function, index, name, type_)
        return Made([it for it in objects if it is not subject] + result, success)

    def _pass_all(
        self,
        function: Prototype,
        subject: Object | None,
        passed: dict[int, str],
        objects: list[Object],
        outputs: list[tuple[int, str, Type]],
    ) -> str:
        uses, arguments = self._lifecycles.uses[function.symbol], self.arguments
        sizes: dict[int, str] = {}
        takes_input = bool(passed) and subject is None
        for index, use in enumerate(uses):
            slot, type_ = self.slot(function, index), use.member.type
            if index in passed or use.purpose in ("length", "end"):
                continue
            if use.purpose == "object":
                found = self._object_or_null(function, index, subject, objects, outputs)
                passed[index] = found.passed_as(type_) if found else "NULL"
            elif use.purpose == "room":
                sizes[index] = arguments.capacity(use) if takes_input else "FUZZ_ROOM"
                passed[index] = arguments.room(use, sizes[index])
            elif use.purpose == "output":
                name, passed[index] = arguments.output(use.member)
                outputs.append((index, name, type_.inner))
            elif use.purpose == "number" and self._counts_records(uses[:index], use):
                passed[index] = "0"  # nothing says what a valid element is
            elif use.purpose == "number":
                passed[index] = arguments.number(use.member, slot, may_guess=subject is None)
            else:
                passed[index] = self._plain(use, slot)
        for index, use in enumerate(uses):
            if index not in passed:
                size, is_end = sizes.get(use.buffer, "0"), use.purpose == "end"
                end = f"{passed[use.buffer]} + {size}"
                passed[index] = end if is_end else arguments.length(use, size)
        return ", ".join(passed[index] for index in range(len(uses)))

    def _counts_records(self, earlier: list[Use], use: Use) -> bool:
        """Whether the parameter before it is an array of structs, and this is their number."""
        if not earlier or earlier[-1].purpose != "object" or not is_length(use.member.name):
            return False
        type_ = earlier[-1].member.type
        handle, lifecycles = handle_of(type_), self._lifecycles
        is_table = type_.kind in ("pointer", "array") and type_.inner.is_const
        return is_table and lifecycles.is_plain(handle) and not lifecycles.is_handed_out(handle)

    def _plain(self, use: Use, slot: str) -> str:
        if use.purpose == "array":
            return self.arguments.array(use)
        if use.purpose == "target":
            return self.arguments.target(use)
        if use.purpose == "count":
            return "FUZZ_COUNT"
        if use.purpose == "text":
            return "NULL" if slot in self._habits.nulls else self.arguments.setting(use, slot)
        if use.purpose == "sink":
            return self.arguments.sink(use)
        if use.purpose == "token":
            return f"&{SOURCE}"
        if use.purpose == "callback" and (self._code.is_served or slot not in self._habits.nulls):
            if slot in self._habits.nulls:  # without a way to seek, less of the data is read
                with self._code.attempt():
                    return self._stand_ins.callback(use.member)
                return "NULL"
            return self._stand_ins.callback(use.member)
        return "NULL"

    def _object_or_null(
        self,
        function: Prototype,
        index: int,
        subject: Object | None,
        objects: list[Object],
        outputs: list[tuple[int, str, Type]],
    ) -> Object | None:
        """Where the project passes null, a parent, an allocator or options can be done without."""
        lifecycles = self._lifecycles
        type_, gives = function.parameters[index].type, handle_of(function.result)
        handle, is_usual = handle_of(type_), lifecycles.may_be_null(function, index)
        is_maker = bool(gives) and says(function.name, vocabulary.CREATES)
        # A constructor that minds crashes on any input, and is then left out.
        may_try = is_maker and bool(self._making) and type_.kind == "pointer"
        if not (is_usual or may_try) or (subject is not None and not objects):
            return self._object(function, index, subject, objects, outputs)
        if is_usual and (is_maker or handle == gives):
            return None
        with self._code.attempt():
            return self._object(function, index, subject, objects, outputs)
        if not (objects or gives):
            raise Unsupported(f"no public function makes a `{handle}` without input")
        return None

    def _object(
        self,
        function: Prototype,
        index: int,
        subject: Object | None,
        objects: list[Object],
        outputs: list[tuple[int, str, Type]],
    ) -> Object | None:
        member = self._lifecycles.uses[function.symbol][index].member
        handle, is_first = handle_of(member.type), not objects
        if subject is not None and is_first and self._lifecycles.is_a(subject.handle, handle):
            objects.append(subject)
            return subject
        is_optional = member.type.kind == "pointer" and member.type.inner.is_const
        if is_optional and self.slot(function, index) in self._habits.nulls and not is_first:
            return None
        if objects and (says(function.name, vocabulary.CHANGES) or objects[0].handle == handle):
            raise Unsupported(f"nothing says who owns `{member.name}` afterwards")
        if subject is not None and handle in self._code.alive:
            return Object(self._code.alive[handle], handle, is_pointer=True, may_be_null=False)
        is_declarable = handle in self._lifecycles.records
        is_given_out = self._lifecycles.is_handed_out(handle)
        if subject is not None and (is_given_out or not is_declarable):
            raise Unsupported(f"nothing says which `{handle}` it needs")
        is_start = says(function.name, vocabulary.INITIALIZES) and subject is None
        # What needs arguments to be built is no set of options, but what a later step gives.
        is_given = subject is not None and not any(
            len(it.parameters) == 1 for it in self._initializers(handle)
        )
        is_start |= is_given and says(function.name, vocabulary.DRIVES)
        if is_start and self._lifecycles.is_plain(handle) and not member.type.inner.is_const:
            name = self.arguments.zeroed(member.name or noun(handle), member.type)
            found = Object(name, handle, False)
        else:
            is_first = index == 0 and function.owner is None
            found, is_start = self._make(function, member, is_first), False
            if subject is None and not self._making:
                self._members.choose(found, found.name in self._declared)
        is_filled = (
            not found.is_pointer and self._lifecycles.is_plain(handle) and not found.is_const
        )
        if is_start or (is_filled and found.name in self._declared):
            outputs.append((index, found.name, member.type.inner))
        objects.append(found)
        return found

    def _make(self, user: Prototype, member: Member, is_first: bool) -> Object:
        """An object that is ready for use, and is released at the end of the scope."""
        handle = handle_of(member.type)
        if self._making and handle in self._code.alive:  # both then belong to one context
            return Object(self._code.alive[handle], handle, is_pointer=True, may_be_null=False)
        if handle in self._making or len(self._making) >= _DEEPEST:
            raise Unsupported(f"making a `{handle}` takes another")
        self._making.append(handle)
        try:
            found = self._from_library(handle, user)
        finally:
            self._making.pop()
        if found is not None:
            self._declared.discard(found.name)  # an attempt that failed may have had the name
            return found
        record = self._lifecycles.records.get(handle)
        is_argument = not (user.owner and self._lifecycles.is_a(handle, user.owner.name))
        methods = record.pure_methods if record and is_argument else ()
        # The project's own listener may need a set-up that nothing shows.
        is_listener = bool(methods) and all(it.result.kind == "void" for it in methods)
        is_listener &= member.type.inner.size <= _TABLE_POINTER
        for derived in () if is_listener else self._lifecycles.concrete(handle):
            with self._code.attempt():
                type_ = Type("record", derived, derived)
                return self._make(user, Member("", Type("reference", "", target=type_)), is_first)
        if methods:
            return Object(self._stand_ins.derived(handle, member.name), handle, False, True)
        if record is None or not self._may_declare(user, record, member.type, is_first):
            raise Unsupported(f"no public function makes a `{handle}` without input")
        found = self._members.declare(member)
        self._declared.add(found.name)
        return found

    def _may_declare(self, user: Prototype, record: Record, type_: Type, is_first: bool) -> bool:
        handle = handle_of(type_)
        if record.is_class:
            return record.can_be_local and not record.declares_constructors
        is_state = is_first and not type_.inner.is_const and type_.kind != "record"
        # A parser fills a struct for which there is no `init`.
        is_state &= self._lifecycles.needs_start(handle) or not says(user.name, vocabulary.PARSES)
        is_state = is_state and not self._habits.flows.is_filled(self.slot(user, 0))
        has_pointers = self._lifecycles.holds_pointers(handle)
        is_first &= not says(handle, vocabulary.OPTIONS)
        is_foreign = self._lifecycles.is_handed_out(handle) and (has_pointers or is_first)
        return not is_foreign and not (is_state and has_pointers)

    def _initializers(self, handle: str) -> list[Prototype]:
        """None if there are many, each for one kind of event or token. A parser fills those."""
        found = self._lifecycles.initializers(handle) if self._lifecycles.is_plain(handle) else []
        plain = [it for it in found if not vocabulary.words_beyond(it.name, handle, _STARTING)]
        return plain or found * (len(found) <= _MOST_WAYS)

    def _from_library(self, handle: str, user: Prototype) -> Object | None:
        code, lifecycles = self._code, self._lifecycles
        starters = self._initializers(handle)
        for maker in (*lifecycles.makers(handle, user), *starters):
            with code.attempt():
                made = self.call(maker, uses_result=True)
                found = next((it for it in reversed(made.objects) if it.handle == handle), None)
                if found is None:
                    raise Unsupported("it gives none")
                if test := found.name if found.is_pointer else made.success:
                    code.open(f"if ({test})")
                if code.is_cxx and found.is_pointer:
                    code.open("try", "} catch (...) {}")
                if len(self._making) == 1:
                    self._set_options(found, user)
                    self._start(found, user)
                code.alive |= {handle: found.name} if found.is_pointer else {}
                return found._replace(may_be_null=False)
        return None

    def _set_options(self, found: Object, user: Prototype) -> None:
        """A parser may skip what no callback asks for. The input says which options are set."""
        code, lifecycles = self._code, self._lifecycles
        setters = self._operations.setters(found.handle) * says(
            user.name, vocabulary.PARSES | vocabulary.TAKES_INPUT
        )
        for setter in [it for it in setters if not self.is_banned(it)][:_MOST_SETTERS]:
            hooks = {
                at: it
                for at, it in enumerate(lifecycles.uses[setter.symbol])
                if it.purpose == "callback"
            }
            with code.attempt(), code.scope():
                if not hooks:
                    code.open(f"if ({code.choice()} % 2)")
                given = {at: self._stand_ins.callback(it.member) for at, it in hooks.items()}
                self.call(setter, found, given)

    def _start(self, found: Object, user: Prototype) -> None:
        """It gets the same data as the entry, as a decoder does that first looks at a header."""
        for starter in self._lifecycles.starters(user, found.handle)[:1]:
            uses = self._lifecycles.uses[starter.symbol]
            sources = {at: "input" for at, use in enumerate(uses) if use.purpose in INPUTS}
            given = self.arguments.inputs(uses, sources, [])
            if success := self.call(starter, found, given, uses_result=True).success:
                self._code.open(f"if ({success})")

    def _construct(self, function: Prototype, passed: str) -> Object:
        assert function.owner is not None
        handle = function.owner.name
        if not self._lifecycles.records.get(handle, Record(can_be_local=False)).can_be_local:
            raise Unsupported(f"a `{handle}` cannot be a local variable")
        name = self._code.fresh(noun(handle))
        self._code.add(f"{handle} {name}{passed and f'({passed})'};", function.symbol)
        return Object(name, handle, False)
