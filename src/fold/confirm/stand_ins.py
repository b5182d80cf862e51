"""Writes what stands in for code out of sight: functions, callbacks and abstract methods."""

import re
from typing import Final, final

from fold.confirm.extents import is_buffer, is_plain
from fold.confirm.model import HarnessPlan
from fold.confirm.project import Project
from fold.confirm.values import Values, declared
from fold.engine.facts import names
from fold.frontends.clang.signatures import Declarations, Shape, Signature

_ALLOCATORS: Final = frozenset({"malloc", "calloc", "realloc", "free"})
_SQL: Final = re.compile(r"sqlite3_(?:exec|prepare\w*)|mysql_(?:real_)?query|PQ(?:exec|sendQuery)")
_STAND_IN: Final = "fold_stand_in_"
_MOST_ANSWERS: Final = 8  # that are taken from the input; later ones are zero


def comment(text: str) -> str:
    return " ".join(text.replace("*/", "* /").split())


@final
class StandIns:
    def __init__(
        self, project: Project, declarations: Declarations, plan: HarnessPlan, values: Values
    ) -> None:
        self.definitions: list[str] = []
        self._project = project
        self._declarations = declarations
        self._plan = plan
        self._values = values
        self._subclasses: dict[Shape, str] = {}

    @property
    def _has_model(self) -> bool:
        """Only a path that the engine vouches for may rest on what unseen code answers."""
        return self._values.trust.objects

    def for_undefined(self, symbols: list[str]) -> None:
        """For functions that no scanned unit defines. The linker uses those that it lacks."""
        program, models = self._project.program, self._project.models
        for symbol in symbols:
            declaration = program.declarations.get(symbol)
            if declaration is None or symbol in program.functions or declaration.no_return:
                continue
            sinks = [
                (m.kind, (m.argument or 1) - 1)
                for m in models
                if m.role == "sink" and m.function == declaration.name
            ]
            sink = next(iter(sinks), ("sql", 1) if _SQL.fullmatch(declaration.name) else None)
            name = f"{_STAND_IN}{len(self._plan.stand_ins) + 1}"
            if sink is not None:
                kind, index = sink
                listed = ", ".join(f"const char *p{number}" for number in range(index + 1))
                body = f'fold_sink("{kind}", "{declaration.name}", p{index}); return 0;'
                self._define(declaration.name, f"long {name}({listed}) {{ {body} }}")
                self._plan.stand_ins[symbol] = name
                self._plan.intercepted.append(symbol)
                continue
            signature = self._declarations.find(symbol) if self._has_model else None
            text = self._function(name, signature, declaration.name) if signature else ""
            if text:
                self._define(declaration.name, text)
                self._plan.stand_ins[symbol] = name

    def for_jump(self, symbol: str) -> None:
        """With no handler set up, the project's own way to raise an error may end the program."""
        function = self._project.program.functions.get(symbol)
        if function is not None and not function.internal:
            self._plan.stand_ins[symbol] = "fold_leave_entry"
            self._plan.intercepted.append(symbol)
            self._values.assumptions.append(f"`{function.name}` jumps to a handler of the caller")

    def callback(self, signature: Signature, member: str) -> str:
        """If all that the project ever stores there is an allocator, so is this."""
        name = f"fold_callback_{len(self.definitions)}"
        target = self._project.program.facts.pointer_targets.get(member, "")
        forwarded = self._forwarded(target, signature)
        is_due = forwarded or self._has_model
        text = self._function(name, signature, member, forwarded) if is_due else ""
        if not text:
            return "fold_missing"
        self._define(member or "a function that the caller supplies", text)
        if not forwarded:
            self._values.assumptions.append(f"`{member or 'a callback'}` may give any result")
        return name

    def subclass(self, base: Shape) -> str:
        """The name of a class that completes an abstract one, if that can be written."""
        if base not in self._subclasses:
            needs_arguments = any(it.parameters for it in base.constructors[:1])
            is_due = self._has_model and base.spelling and not needs_arguments
            self._subclasses[base] = self._derive(base) if is_due else ""
        return self._subclasses[base]

    def _derive(self, base: Shape) -> str:
        methods = [
            self._function(it.name, it._replace(role="function"), it.name)
            for it in base.pure_methods
        ]
        if not all(methods) or any(it.name.startswith("operator ") for it in base.pure_methods):
            return ""
        name = f"fold_subclass_{len(self.definitions)}"
        body = [f"    {line}" for method in methods for line in method.splitlines()]
        self.definitions += [f"struct {name} : {base.spelling} {{", *body, "};", ""]
        self._values.assumptions.append(f"the methods of `{base.spelling}` may give any result")
        return name

    def _define(self, what: str, text: str) -> None:
        linkage = 'extern "C" ' * self._declarations.is_cxx
        self.definitions += [f"/* Stands in for `{comment(what)}`. */", linkage + text, ""]

    def _function(self, name: str, signature: Signature, what: str, body: str = "") -> str:
        result, parameters = signature.result, signature.parameters
        shapes = [result, *(parameter.shape for parameter in parameters)]
        if signature.role in ("constructor", "destructor") or not all(s.spelling for s in shapes):
            return ""
        listed = ["void *self"] * (signature.role == "method")
        listed += [declared(p.shape, f"p{index}") for index, p in enumerate(parameters)]
        is_own = name.startswith(_STAND_IN)
        steps = (
            [body] if body else self._reading(signature, what) or self._answer(signature, is_own)
        )
        if steps is None:
            return ""
        head = declared(
            result, f"{name}({', '.join(listed) or 'void'}{', ...' * signature.is_variadic})"
        )
        is_member = name == signature.name
        head += f"{' const' * signature.is_const} noexcept" * is_member
        return "\n".join([f"{head} {{", *(f"    {step}" for step in steps), "}"])

    def _reading(self, signature: Signature, what: str) -> list[str]:
        """A reader gives the stream. The input says whether it returns a count or a status."""
        given, result = signature.parameters, signature.result
        numbers = [at for at, it in enumerate(given) if it.shape.kind == "integer"]
        places = [at for at in numbers if names.is_position(given[at].name)]
        sizes = [at for at in numbers if at not in places and given[at].shape.size >= 4]
        rooms = [
            at
            for at, it in enumerate(given)
            if is_buffer(it) and it.shape.target.size <= 1 and not it.shape.target.is_const
        ]
        if not (names.is_reader(what) and sizes and rooms and result.kind == "integer"):
            return []
        followed = [at for at in rooms if at + 1 in sizes]
        room = followed[-1] if followed else min(rooms, key=lambda at: abs(at - sizes[-1]))
        sizes = [at for at in sizes if at > room] or sizes[-1:]
        # As for `fread`. A second number of another type is a position, or holds flags.
        is_alike = len({result.scalar, *(given[at].shape.scalar for at in sizes[:2])}) == 1
        item = f"p{sizes[0]}" if sizes[:2] == [room + 1, room + 2] and is_alike else "1"
        count = f"p{sizes[item != '1']}"
        self._values.uses_files = True
        answer = f"got == {count}"
        if result.scalar != "u1":
            answer = f"{self._values.number('', 1)} & 1 ? (long long)got : -!({answer})"
        return [
            *(f"fold_seek(p{at});" for at in places[:1]),
            f"fold_size got = fold_read(p{room}, {item}, {count});",
            f"return ({result.spelling})({answer});",
        ]

    def _answer(self, signature: Signature, may_keep: bool) -> list[str] | None:
        steps, is_due = [], f"fold_answers() <= {_MOST_ANSWERS}"
        for index, parameter in enumerate(signature.parameters):
            shape = parameter.shape
            if shape.kind in ("pointer", "reference") and shape.target.kind != "function":
                size = 0 if shape.target.is_const else max(shape.target.size, 0)
                address = f"{'&' * (shape.kind == 'reference')}p{index}"
                given = "hand_over" if may_keep else "lend"
                if size > 1 and is_plain(shape.target):
                    number = self._values.number("", min(size, 8))
                    steps.append(f"fold_put_number((void *){address}, {size}, {number});")
                steps.append(f"fold_{given}((const void *){address}, {size});")
        result = signature.result
        if result.kind in ("integer", "real"):
            number = self._values.number("", min(result.size, 8)) + " & 1" * (result.scalar == "u1")
            steps.append(f"return ({result.spelling})({is_due} ? {number} : 0);")
        elif result.kind == "pointer" and result.target.kind != "function":
            is_given = f"{is_due} && !({self._values.number('', 1)} & 1)"  # lists end
            made = f"{is_given} ? fold_room({max(result.target.size, 0)}) : fold_cut_off()"
            steps.append(f"return ({result.spelling})({made});")
        elif result.kind == "record" and result.size > 0:
            if not result.library_name and any(it.parameters for it in result.constructors[:1]):
                return None
            steps.append(f"return {self._some(result)};")
        elif result.kind != "void":
            return None
        return steps

    def _some(self, shape: Shape) -> str:
        if shape.library_name == "std::basic_string" and shape.template_arguments[0].size == 1:
            return "fold_string({}, {})".format(*self._values.bytes_at(""))
        return "{}" if self._declarations.is_cxx else f"({shape.spelling}){{0}}"

    def _forwarded(self, symbol: str, signature: Signature) -> str:
        function = self._project.program.functions.get(symbol)
        callee, arguments = symbol, list(range(len(signature.parameters)))
        if function is not None:
            calls, names = function.body.direct_calls(), function.body.names
            if len(calls) != 1:
                return ""
            call, callee = calls[0]
            arguments = [names.index(names[a]) if a >= 0 else a for a in call.arguments]
        if callee not in _ALLOCATORS or not all(
            0 <= a < len(signature.parameters) for a in arguments
        ):
            return ""
        text = f"__builtin_{callee}({', '.join(f'p{index}' for index in arguments)})"
        return f"{text};" if callee == "free" else f"return ({signature.result.spelling}){text};"
