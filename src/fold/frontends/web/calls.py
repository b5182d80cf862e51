"""Follows a call: to the project's function, or through what the packs say of a library."""

import re
from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web import library
from fold.frontends.web.assignments import Assignments
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.flow_log import FlowLog
from fold.frontends.web.functions import Functions
from fold.frontends.web.handlers import Handlers
from fold.frontends.web.knowledge import Meaning, Propagator
from fold.frontends.web.library import Arguments
from fold.frontends.web.names import Names
from fold.frontends.web.records import Records, unsaved
from fold.frontends.web.rendering import Rendering
from fold.frontends.web.scopes import (
    EVERY_NAME,
    Namespace,
)
from fold.frontends.web.sequences import collected, elements
from fold.frontends.web.values import (
    CLEAN,
    EVERY_KIND,
    NORMALIZED,
    NULL,
    RESPONSE,
    UNKNOWN,
    Class,
    Code,
    Value,
    any_member,
    concatenated,
    is_fresh,
    joined_all,
    made_safe,
    settled,
    taints_of,
)
from fold.ir.web import Node

_NEVER_RETURNS: Final = re.compile(
    r"(?:flask|werkzeug|quart).*\.abort|sys\.exit|process\.exit|next\.navigation\.(?:notFound|redirect)"
)
_MOVES_ON: Final = frozenset({"pop", "shift", "next", "read", "readline"})
_VISITS_EACH: Final = frozenset({"map", "flatMap", "forEach", "filter", "find", "some", "every"})


@final
class Calls:
    def __init__(
        self,
        context: Context,
        evaluator: Evaluator,
        names: Names,
        log: FlowLog,
        assignments: Assignments,
        functions: Functions,
        handlers: Handlers,
    ) -> None:
        self._context = context
        self._evaluator = evaluator
        self._names = names
        self._log = log
        self._assignments = assignments
        self._functions = functions
        self._handlers = handlers
        self._records = Records(context, log)
        self._rendering = Rendering(context, evaluator)

    def on_call(self, node: Node) -> Value:
        target, *given = node.parts
        is_method = target.kind == "member"
        holder = self._evaluator.value(target.parts[0]) if is_method else CLEAN
        if target.text == "super" and target.kind == "name":
            return self._super(node)
        callee = (
            self._names.member(holder, target.text, target)
            if is_method
            else self._evaluator.value(target)
        )
        arguments = self._arguments(given)
        if callee.code:
            places = [target.parts[0] if is_method else target, *given]
            meaning = self._context.modules.knowledge.meaning(
                self._context.frame.file.language, callee.path, True
            )
            self._log.check(meaning, callee.path, node, holder, arguments)
            return self._as_known(f"{callee.path}()", meaning, node, holder, arguments, True) or (
                joined_all(
                    [self._functions.call(it, arguments, node, places) for it in callee.code]
                )
            )
        is_inherited = callee.path and (holder.classes or holder.code) and not holder.path
        name = (
            f"{holder.path or '?'}.{target.text}" if is_method and not is_inherited else callee.path
        )
        name = name.removeprefix("window.")
        meaning = self._context.modules.knowledge.meaning(self._context.frame.file.language, name)
        pages = self._log.check(meaning, name, node, holder, arguments)
        self._context.cleared |= library.asserted(name, holder, arguments).if_true
        self._context.is_alive &= not _NEVER_RETURNS.fullmatch(name)
        for renderer in meaning.renderers:
            self._rendering.render(renderer, node, arguments)
        found = (
            self._as_known(f"{name}()", meaning, node, holder, arguments, False)
            or self._stored(name, node, holder, arguments)
            or library.function(name, arguments)
            or self._with_callbacks(name, node, holder, arguments)
            or (self._method(name, node, holder, arguments) if is_method else None)
        )
        if found is None:
            self._context.unknown_calls += bool(taints_of(arguments.every))
        found = found or (Value(path=f"{name}()"[-200:], pages=pages) if callee.path else CLEAN)
        is_made = target.text[:1].isupper() and not found.every_taint
        return unsaved(found, target.text, arguments) if is_made else found

    def _stored(self, name: str, node: Node, holder: Value, arguments: Arguments) -> Value | None:
        """The records that the call reads. A cursor keeps them, and a callback is handed them."""
        if arguments.at(0).code:  # as a list's `find`
            return None
        records = self._records.call(node, holder, arguments)
        if records is None:
            return None
        if name.endswith(".execute"):
            self._assignments.update(node.parts[0].parts[0], replace(records, path=holder.path))
        for callback in [] if self._context.is_python else (arguments.every or [CLEAN])[-1].code:
            self._call_back(callback, [CLEAN, records], node)
        return replace(records, path=f"{name}()"[-200:])

    def _call_back(self, callback: Code, given: list[Value], node: Node) -> None:
        """It runs later, so what it tests or raises has no bearing on the caller."""
        cleared = self._context.cleared
        self._functions.call(callback, Arguments(given, {}), node)
        self._context.cleared, self._context.is_alive = cleared, True

    def _arguments(self, nodes: list[Node]) -> Arguments:
        arguments = Arguments([], {})
        for node in nodes:
            value = self._evaluator.value(node)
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
        owner, arguments = self._context.frame.owner, self._arguments(node.parts[1:])
        bases = [it for base in owner.bases for it in base.code] if owner else []
        classes = tuple(it for it in bases if isinstance(it, Class))
        name = "self" if self._context.is_python else "this"
        instance = self._context.frame.variables.get(name, CLEAN)
        for base in () if self._context.is_python else classes:
            self._context.frame.variables[name] = self._functions.construct(
                base, arguments, node, instance
            )
        return replace(instance, classes=classes)

    def _as_known(
        self, path: str, meaning: Meaning, node: Node, holder: Value, given: Arguments, is_own: bool
    ) -> Value | None:
        if self._context.modules.knowledge.meaning(
            self._context.frame.file.language, path, is_own
        ).sources:
            key = given.at(0).constant
            return self._names.reached(path, node, key=key if isinstance(key, str) else "")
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
        if path in ("String()", "Buffer.from()") and first.fields is not None:
            taints = first.taints  # the text of an object shows none of its members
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
            self._assignments.update(target.parts[0], change[0])
            return change[1]
        place = f"{node.line}:{node.column}"
        if target.text not in _MOVES_ON and all(
            it.constant is not UNKNOWN for it in arguments.every
        ):
            place = f"{target.text}{[it.constant for it in arguments.every]}"  # the same each time
        found = library.method(target.text, holder, arguments, place, self._context.is_python)
        if found is not None and holder.model and not all(map(is_fresh, holder.taints)):
            found = replace(found, model=holder.model, is_data=True)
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
        self._assignments.update(place, typed)
        return typed

    def _with_callbacks(
        self, name: str, node: Node, holder: Value, arguments: Arguments
    ) -> Value | None:
        if name == "getattr":
            return self._attribute(arguments.at(0), arguments.at(1).constant, node)
        if name == "@angular.core.inject":
            return self._functions.instance_of(arguments.at(0))
        if self._handlers.register(name, arguments):
            return None
        method, callbacks = name.rpartition(".")[2], arguments.at(0).code
        if method == "map" and arguments.at(0).path in ("Number", "parseInt", "parseFloat"):
            return Value(is_data=True)
        if method == "then" and callbacks:
            return self._functions.call(callbacks[0], Arguments([holder], {}), node)
        if method == "subscribe" and holder.every_taint:
            for callback in callbacks or arguments.at(0).fields_by_name.get("next", CLEAN).code:
                self._call_back(callback, [holder], node)
            return CLEAN
        if method in ("toArray", "exec") and holder.model and callbacks:
            self._call_back(callbacks[0], [CLEAN, holder], node)
        if method == "on" and arguments.at(0).constant == "entry":
            for callback in arguments.at(1).code:
                self._call_back(callback, [self._names.reached("archive.entry", node)], node)
        if method not in _VISITS_EACH or not callbacks or not (holder.every_taint or holder.items):
            return None
        items, is_exact = elements(holder, node)
        cleared = self._context.cleared
        results = [self._functions.call(callbacks[0], Arguments([it], {}), node) for it in items]
        self._context.cleared, self._context.is_alive = cleared, True
        if method in ("some", "every"):
            return library.quantified(method == "every", collected(results, is_exact))
        if method in ("filter", "find"):
            kept = [settled(it, test.if_true) for it, test in zip(items, results, strict=True)]
            return collected(kept, False) if method == "filter" else joined_all([*kept, NULL])
        return collected(results, is_exact)

    def _attribute(self, holder: Value, name: object, node: Node) -> Value:
        """By a name that is not known, a module may give any of its classes."""
        if name is not UNKNOWN or not holder.code:
            return self._names.member(holder, name, node)
        files = [it.file for it in holder.code if isinstance(it, Namespace) and it.file]
        for file in files:
            file.asked.add(EVERY_NAME)
        found = [
            self._names.global_of(file, key)
            for file in files
            for key, statements in list(file.bindings.items())
            if statements[0].parts[1].kind == "class"
        ]
        return joined_all(list(filter(None, found)))

    def on_element(self, node: Node) -> Value:
        component, given, *children = node.parts
        properties = self._evaluator.value(given)
        if properties.every_taint and component.text[:1].isupper():
            for code in self._evaluator.value(component).code:
                self._functions.call(code, Arguments([properties], {}), node)
        for child in children:
            self._evaluator.value(child)
        return CLEAN
