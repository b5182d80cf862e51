"""Follows calls: into the project's functions, and through what the packs say of libraries."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from msgspec.structs import replace

from fold.frontends.web import library, sinks
from fold.frontends.web.expressions import REQUEST, Expressions, collected
from fold.frontends.web.knowledge import CallRule, Meaning, Propagator, Sink
from fold.frontends.web.library import Arguments
from fold.frontends.web.scopes import (
    EVERY_NAME,
    Class,
    Closure,
    Code,
    Frame,
    Method,
    Namespace,
    merged,
)
from fold.frontends.web.statements import is_place
from fold.frontends.web.values import (
    CLEAN,
    EVERY_KIND,
    NORMALIZED,
    NULL,
    UNKNOWN,
    Taint,
    Value,
    any_member,
    concatenated,
    joined_all,
    made_safe,
    sequence,
    settled,
    taints_of,
    with_step,
)
from fold.ir.web import Flow, Node, dotted

RESPONSE: Final = "response"
NO_ARGUMENTS: Final = Arguments([], {})

_DEEPEST: Final = 8
_DEEPEST_WITHOUT_INPUT: Final = 3
_NEVER_RETURNS: Final = re.compile(
    r"(?:flask|werkzeug|quart).*\.abort|sys\.exit|process\.exit|next\.navigation\.(?:notFound|redirect)"
)
_VISITS_EACH: Final = frozenset({"map", "flatMap", "forEach", "filter", "find", "some", "every"})
_SETS_TYPE: Final = re.compile(r"(?i)mimetype|content[-_]type")
_CLASS_NAME: Final = re.compile(r"[A-Z]\w*")


class Calls(Expressions):
    flows: set[Flow]
    retyped: set[Flow]  # into responses that were then given another type than HTML
    pending_rules: list[tuple[CallRule, Flow]]  # that another call of the function may excuse
    plain_calls: set[tuple[str, str, str]]  # file, function and callee, where no rule applied
    unknown_calls = 0
    stack: list[Node]

    def handlers_registered(self, name: str, arguments: Arguments) -> bool:
        raise NotImplementedError

    def on_call(self, node: Node) -> Value:
        target, *given = node.parts
        is_method = target.kind == "member"
        holder = self.value(target.parts[0]) if is_method else CLEAN
        if target.text == "super" and target.kind == "name":
            return self._super(node)
        callee = self.member(holder, target.text, target) if is_method else self.value(target)
        arguments = self._arguments(given)
        if callee.code:
            places = [target.parts[0] if is_method else target, *given]
            meaning = self.modules.knowledge.meaning(self.frame.file.language, callee.path, True)
            self._check(meaning, callee.path, node, holder, arguments)
            return self._as_known(f"{callee.path}()", meaning, node, holder, arguments, True) or (
                joined_all([self.call(it, arguments, node, places) for it in callee.code])
            )
        name = f"{holder.path or '?'}.{target.text}" if is_method else callee.path
        name = name.removeprefix("window.")
        meaning = self.modules.knowledge.meaning(self.frame.file.language, name)
        pages = self._check(meaning, name, node, holder, arguments)
        self.cleared |= library.asserted(name, holder, arguments).if_true
        self.is_alive &= not _NEVER_RETURNS.fullmatch(name)
        found = (
            self._as_known(f"{name}()", meaning, node, holder, arguments, False)
            or library.function(name, arguments)
            or self._with_callbacks(name, node, holder, arguments)
            or (self._method(name, node, holder, arguments) if is_method else None)
        )
        if found is None:
            self.unknown_calls += bool(taints_of(arguments.every))
        return found or (Value(path=f"{name}()"[-200:], pages=pages) if callee.path else CLEAN)

    def _arguments(self, nodes: list[Node]) -> Arguments:
        arguments = Arguments([], {})
        for node in nodes:
            value = self.value(node)
            if node.kind == "keyword":
                arguments.named[node.text] = value
            elif node.kind == "spread" and value.fields is not None:
                arguments.named.update({str(key): it for key, it in value.fields.items()})
            elif node.kind == "spread":
                arguments.positional.extend(value.items or [any_member(value, "[]")])
            else:
                arguments.positional.append(value)
        return arguments

    def _super(self, node: Node) -> Value:
        owner, arguments = self.frame.owner, self._arguments(node.parts[1:])
        bases = [it for base in owner.bases for it in base.code] if owner else []
        classes = tuple(it for it in bases if isinstance(it, Class))
        name = "self" if self.is_python else "this"
        instance = self.frame.variables.get(name, CLEAN)
        for base in () if self.is_python else classes:
            self.frame.variables[name] = self._construct(base, arguments, node, instance)
        return replace(instance, classes=classes)

    def stored(self, holder: Value, target: Node, value: Value) -> None:
        key = target.text or "".join(part.text for part in target.parts[1:])
        if (
            _SETS_TYPE.fullmatch(key)
            and isinstance(value.constant, str)
            and "html" not in value.text
        ):
            self._retype(target.parts[0], holder)
        if target.kind == "member" and value.taints:
            name = f"{holder.path or '?'}.{target.text}="
            meaning = self.modules.knowledge.meaning(self.frame.file.language, name)
            call = replace(target, parts=[target])
            self._check(meaning, name, call, holder, Arguments([value], {}))

    def _retype(self, place: Node, response: Value) -> None:
        """Or its headers. It is no page any more, under whichever name."""
        if response.pages:
            self.retyped |= response.pages
            place = place.parts[0] if place.kind == "member" and place.text == "headers" else place
            self.update(place, replace(self.value(place), pages=frozenset()))
            variables = self.frame.variables
            for name in [name for name, it in variables.items() if it.pages == response.pages]:
                variables[name] = replace(variables[name], pages=frozenset())

    def _check(
        self, meaning: Meaning, name: str, node: Node, holder: Value, arguments: Arguments
    ) -> frozenset[Flow]:
        """Returns the flows into the body of a response."""
        pages: frozenset[Flow] = frozenset()
        if not (meaning.sinks or meaning.rules):
            return pages
        written = dotted(node.parts[0])
        for sink in meaning.sinks:
            reaching = sinks.reaching(sink, written, holder, arguments, self.cleared)
            flows = self.report(sink, node, written, reaching)
            pages = pages.union(flows) if sink.form == "body" else pages
        for rule in meaning.rules:
            taints = sinks.applies(rule, holder, arguments, self.cleared)
            if taints is not None:
                steps = taints[0].steps if taints else ()
                flow = Flow(
                    self.spot(node), rule.detector, written, "", steps, rule.id, rule.message
                )
                self.pending_rules.append((rule, flow))
                if rule.unless_calls:
                    return pages
        self.plain_calls.add((self.frame.file.path, self.frame.name, name))
        return pages

    def report(self, sink: Sink, node: Node, callee: str, taints: Iterable[Taint]) -> list[Flow]:
        shown = ".".join(callee.replace("?.", "").split(".")[-2:])
        flows = [
            Flow(self.spot(node), sink.detector, shown, it.origin[0], it.steps, is_minor=sink.minor)
            for it in taints
        ]
        self.flows.update(flows)
        return flows

    def _as_known(
        self, path: str, meaning: Meaning, node: Node, holder: Value, given: Arguments, is_own: bool
    ) -> Value | None:
        if self.modules.knowledge.meaning(self.frame.file.language, path, is_own).sources:
            key = given.at(0).constant
            return self.reached(path, node, key=key if isinstance(key, str) else "")
        if meaning.sanitizers:
            kinds = meaning.sanitizers[0].detectors or EVERY_KIND
            return Value(taints=made_safe(taints_of(given.every[:1]), kinds))
        if meaning.propagators and (given.every or holder.taints):
            return self._propagated(meaning.propagators[0], path, holder, given)
        return None

    def _propagated(self, row: Propagator, path: str, holder: Value, given: Arguments) -> Value:
        first, taints = given.at(0), taints_of([holder, *given.every])
        if path.startswith("zod."):
            return library.parsed_by(holder, first, ".safeParse" in path)
        if path == "URL()" and len(given.positional) == 2:
            taints = concatenated([first]).taints or given.at(1).taints
        if row.effect == "decodes":
            taints = tuple(taint._replace(safe=taint.immune) for taint in taints)
        elif row.effect == "normalizes":
            taints = made_safe(taints, [NORMALIZED])
        sketch = first.text if row.effect == "copies" and not first.is_data else ""
        return Value(sketch=sketch, taints=taints, path=path, is_data=row.effect == "parses")

    def _method(self, name: str, node: Node, holder: Value, arguments: Arguments) -> Value | None:
        target = node.parts[0]
        if holder.path == RESPONSE:
            return self._response(target, holder, arguments)
        change = None if holder.classes else library.changed_by(target.text, holder, arguments)
        if change is not None:
            self.update(target.parts[0], change[0])
            return change[1]
        place = f"{self.frame.file.language}:{node.line}:{node.column}"
        found = library.method(target.text, holder, arguments, place)
        is_part = found is not None and found.taints and holder.path and not found.path
        return replace(found, path=f"{name}()"[:200]) if found and is_part else found

    def _response(self, target: Node, response: Value, arguments: Arguments) -> Value:
        """Its methods chain. Once its type is not HTML, nothing that it sends is a page."""
        headers = {
            arguments.at(0).text: arguments.at(1),
            **(arguments.every or [CLEAN])[-1].fields_by_name,
        }
        types = [it for key, it in headers.items() if key.lower() == "content-type"]
        types += (
            arguments.positional if target.text in ("type", "contentType", "attachment") else []
        )
        if not types:
            return response
        place = target.parts[0]
        while place.kind == "call" and place.parts[0].kind == "member":
            place = place.parts[0].parts[0]
        typed = replace(response, is_plain="html" not in types[0].text)
        self.update(place, typed)
        return typed

    def _with_callbacks(
        self, name: str, node: Node, holder: Value, arguments: Arguments
    ) -> Value | None:
        if name == "getattr":
            return self._attribute(arguments.at(0), arguments.at(1).constant, node)
        if self.handlers_registered(name, arguments):
            return None
        method, callbacks = name.rpartition(".")[2], arguments.at(0).code
        if method == "map" and arguments.at(0).path in ("Number", "parseInt", "parseFloat"):
            return Value(is_data=True)
        if method == "then" and callbacks:
            return self.call(callbacks[0], Arguments([holder], {}), node)
        if method not in _VISITS_EACH or not callbacks or not (holder.every_taint or holder.items):
            return None
        items, is_exact = self.elements(holder, node)
        cleared = self.cleared
        results = [self.call(callbacks[0], Arguments([it], {}), node) for it in items]
        self.cleared, self.is_alive = cleared, True
        if method in ("some", "every"):
            return library.quantified(method == "every", collected(results, is_exact))
        if method in ("filter", "find"):
            kept = [settled(it, test.if_true) for it, test in zip(items, results, strict=True)]
            return collected(kept, False) if method == "filter" else joined_all([*kept, NULL])
        return collected(results, is_exact)

    def _attribute(self, holder: Value, name: object, node: Node) -> Value:
        """By a name that is not known, a module may give any of its classes."""
        if name is not UNKNOWN or not holder.code:
            return self.member(holder, name, node)
        files = [it.file for it in holder.code if isinstance(it, Namespace) and it.file]
        for file in files:
            file.asked.add(EVERY_NAME)
        found = [
            self.global_of(file, key)
            for file in files
            for key, statements in list(file.bindings.items())
            if statements[0].parts[1].kind == "class"
        ]
        return joined_all(list(filter(None, found)))

    def on_element(self, node: Node) -> Value:
        component, given, *children = node.parts
        properties = self.value(given)
        if properties.every_taint and component.text[:1].isupper():
            for code in self.value(component).code:
                self.call(code, Arguments([properties], {}), node)
        for child in children:
            self.value(child)
        return CLEAN

    def call(
        self, code: Code, arguments: Arguments, node: Node, places: Sequence[Node] = ()
    ) -> Value:
        """`places` are the receiver and the arguments, for what the callee changes in them."""
        if isinstance(code, Class):
            return self._construct(code, arguments, node)
        if isinstance(code, Namespace):
            default = self.global_of(code.file, "exports.default") if code.file else None
            inner = [it for it in default.code if not isinstance(it, Namespace)] if default else []
            return joined_all([self.call(it, arguments, node, places) for it in inner])
        closure, receiver = code if isinstance(code, Method) else (code, None)
        given = [receiver or CLEAN, *arguments.every]
        is_local = closure.frame.parent is not None
        is_telling = is_local or any(map(_is_telling, arguments.every)) or bool(taints_of(given))
        if not is_telling and closure.usual_result is not None and receiver is None:
            return closure.usual_result
        limit = (
            _DEEPEST
            if taints_of(given) or REQUEST in (it.path for it in given)
            else _DEEPEST_WITHOUT_INPUT
        )
        if len(self.stack) > limit or any(running is closure.node for running in self.stack):
            self.unknown_calls += bool(taints_of(given))
            return CLEAN
        if not is_telling and receiver is None and not any(it.text.isidentifier() for it in given):
            closure.usual_result = CLEAN
            unknown = Arguments([CLEAN] * len(closure.node.parameters), {})
            closure.usual_result = self._result(self.enter(closure, None, unknown))
            self.is_alive = True
            return closure.usual_result
        spot, passed = self.spot(node), f"passed to `{closure.name}`"
        arguments = Arguments(
            [with_step(it, spot, passed) for it in arguments.positional],
            {key: with_step(it, spot, passed) for key, it in arguments.named.items()},
        )
        frame = self.enter(closure, receiver, arguments)
        self._copy_out(frame, closure, [receiver, *arguments.positional], places)
        return with_step(self._result(frame), spot, f"returned by `{closure.name}`")

    def _result(self, frame: Frame) -> Value:
        self.is_alive = bool(frame.returns)
        return joined_all([value for value, _, _ in frame.returns])

    def _copy_out(
        self, frame: Frame, closure: Closure, given: list[Value | None], places: Sequence[Node]
    ) -> None:
        for name, value, place in zip(_names(closure, given[0]), given, places, strict=False):
            now = frame.variables.get(name)
            is_changed = now and value and _contents(now) != _contents(value)
            if now and is_changed and name not in frame.rebound and is_place(place):
                self.update(place, now)

    def enter(self, closure: Closure, receiver: Value | None, arguments: Arguments) -> Frame:
        """Run it. Its variables are then those that it ends with."""
        frame = Frame(closure.frame.file, closure.name, closure.frame)
        frame.owner = closure.owner or frame.owner
        positional = list(arguments.positional)
        if receiver is not None and frame.file.language == "python":
            positional.insert(0, receiver)
        elif receiver is not None:
            frame.variables["this"] = receiver
        outer, self.frame, cleared = self.frame, frame, self.cleared
        self.stack.append(closure.node)
        try:
            self._bind_parameters(closure.node.parameters, positional, dict(arguments.named))
            frame.rebound.clear()
            if self.run(closure.node.parts[1]):
                self.leave(NULL, closure.node)
            self.cleared = cleared
            if frame.returns:
                frame.variables, self.cleared = merged([state for _, _, state in frame.returns])
        finally:
            self.stack.pop()
            self.frame = outer
        return frame

    def _bind_parameters(
        self, parameters: list[Node], positional: list[Value], named: dict[str, Value]
    ) -> None:
        for position, parameter in enumerate(parameters):
            target = parameter.parts[0]
            value = positional[position] if position < len(positional) else None
            value = value or named.pop(target.text, None)
            if target.kind == "spread":
                keywords = library.merged_tables([Value(fields=dict(named.items()))])
                value = keywords if named and value is None else sequence(positional[position:])
            elif value is None:
                value = self.value(parameter.parts[1]) if len(parameter.parts) > 1 else CLEAN
            self.bind(target, self.typed(parameter) if value is CLEAN else value, is_declared=True)

    def typed(self, parameter: Node) -> Value:
        """An instance of the project's class, or the library's, that its annotation names."""
        if not _CLASS_NAME.fullmatch(parameter.text):
            return CLEAN
        kind = self.on_name(parameter)
        classes = [it for it in kind.code if isinstance(it, Class)]
        if classes:
            return self.usual_instance(classes[0])
        return Value(path=f"{kind.path}()") if "." in kind.path else CLEAN

    def usual_instance(self, made: Class) -> Value:
        if made.usual_instance is None:
            made.usual_instance = Value(classes=(made,), fields={})
            made.usual_instance = self._construct(made, Arguments([CLEAN] * 12, {}), made.node)
        return made.usual_instance

    def _construct(
        self, made: Class, arguments: Arguments, node: Node, instance: Value | None = None
    ) -> Value:
        instance = instance or Value(classes=(made,), fields={})
        maker = made.find("__init__") or made.find("constructor")
        closure = maker.code[0] if maker and maker.code else None
        if not isinstance(closure, Closure):
            # The fields of a data class, which are in the order of its parameters.
            names = [name for name, member in made.members.items() if not member.code]
            given = dict(zip(names, arguments.positional, strict=False)) | arguments.named
            is_record = not made.bases or any("pydantic" in base.path for base in made.bases)
            fields = dict(given.items()) if is_record else {}
            return replace(instance, fields=fields, held=taints_of(fields.values()))
        if len(self.stack) > _DEEPEST or any(running is closure.node for running in self.stack):
            return instance
        frame = self.enter(closure, instance, arguments)
        return frame.variables.get(_names(closure, instance)[0], instance)


def _names(closure: Closure, receiver: Value | None) -> list[str]:
    """Of the receiver, and then of the parameters."""
    names = [parameter.parts[0].text for parameter in closure.node.parameters]
    if closure.frame.file.language != "python":
        return ["this", *names]
    return names if receiver is not None and names else ["", *names]


def _contents(value: Value) -> object:
    return value.held, value.pages, value.is_plain


def _is_telling(value: Value) -> bool:
    return bool(value.code or value.fields or value.items or value.pages) or value.path in (
        REQUEST,
        RESPONSE,
    )
