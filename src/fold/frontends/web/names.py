"""Looks up variables and members, in the project and in libraries."""

from typing import Final, final

from msgspec.structs import replace

from fold.frontends.web import library
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.knowledge import DJANGO
from fold.frontends.web.scopes import Closure, File, Method, Namespace
from fold.frontends.web.values import (
    CLEAN,
    EVERY_KIND,
    HTML,
    PATH,
    REQUEST,
    UNKNOWN,
    Class,
    Taint,
    Value,
    joined_all,
    made_safe,
    part_of,
    stored_input,
)
from fold.ir.web import Node

_SAME_THING: Final = {
    **dict.fromkeys(("flask.request", "flask.globals.request", "quart.request"), REQUEST),
    **dict.fromkeys(("window", "globalThis", "builtins"), ""),
}
_NO_TEXT: Final = frozenset({"length", "size", "content_length", "port"})
_CHOSEN_BY_SERVER: Final = frozenset({"path", "filepath", "tempFilePath", "destination"})  # uploads
_OF_ANY_OBJECT: Final = frozenset({"responseText"})
_LONGEST_PATH: Final = 120
_UNDEFINED: Final = Value(None)  # told from a null by its identity


@final
class Names:
    def __init__(self, context: Context, evaluator: Evaluator) -> None:
        self._context = context
        self._evaluator = evaluator

    def variable(self, node: Node) -> Value:
        name, frame = node.text, self._context.frame
        if name in frame.variables:
            return frame.variables[name]
        while frame.parent is not None and name not in frame.variables:
            frame = frame.parent
        found = frame.variables.get(name) or self.global_of(frame.file, name)
        if found is None:
            return Value(path=_SAME_THING.get(name, name) or "window")
        if name in frame.file.reassigned and found.constant is not UNKNOWN:
            return replace(found, constant=UNKNOWN, maybe=found.constants)
        return found

    def global_of(self, file: File, name: str) -> Value | None:
        if name not in file.asked and name not in file.frame.variables:
            file.asked.add(name)
            found = self._context.within(file.frame, lambda: self._work_out(file, name))
            if found is not _UNDEFINED:
                file.frame.variables[name] = found
        return file.frame.variables.get(name)

    def _work_out(self, file: File, name: str) -> Value:
        values, cleared = list[Value](), self._context.cleared
        for statement in file.bindings.get(name, ()):
            self._evaluator.run(statement)
            if statement.parts[0].kind in ("member", "index"):
                values.clear()
            values.append(file.frame.variables.get(name, CLEAN))
        self._context.cleared = cleared
        if values:
            return replace(joined_all(values))
        for source in file.wildcards:
            for code in self._context.modules.imported(file, source).code:
                if isinstance(code, Namespace) and code.file:
                    found = self._exported(code.file, name.removeprefix("exports."))
                    if found is not None:
                        return found
        return _UNDEFINED

    def _exported(self, file: File, name: str) -> Value | None:
        if file.language == "python":
            return self.global_of(file, name)
        is_declared = any(statement.text == "export" for statement in file.bindings.get(name, ()))
        return self.global_of(file, name if is_declared else f"exports.{name}")

    def member(self, holder: Value, key: object, node: Node) -> Value:
        if not isinstance(key, str) or (
            holder.fields is not None and (key in holder.fields or holder.others)
        ):
            return library.item(holder, key, f"[{node.line}]")
        own = self.own_members(holder, key, node)
        if own:
            return joined_all(own)
        if key == "headers" and holder.pages:
            return Value(path=f"{holder.path}.{key}", pages=holder.pages)
        if key == "default" and not holder.taints:
            return holder
        if key == REQUEST and holder.classes and self._context.frame.file.libraries & DJANGO:
            return Value(path=REQUEST)
        taints = () if key in _NO_TEXT else part_of(holder.taints, key)
        if key in _CHOSEN_BY_SERVER and not self._context.is_python:
            taints = tuple(it for it in taints if it.origin[0] != "request.files")
        if key in ("name", "stem", "suffix") and holder.path.startswith("pathlib."):
            taints = made_safe(taints, [PATH])
        if key == "search" and holder.path == "URL()":  # `<` and both quotes are encoded
            taints = made_safe(taints, [HTML])
        path = holder.path or _inherited_path(holder) or ("?" if key in _OF_ANY_OBJECT else "")
        if not path:
            return Value(taints=taints) if taints else CLEAN
        return self.reached(key if path == "window" else f"{path}.{key}", node, taints)

    def own_members(self, holder: Value, name: str, node: Node) -> list[Value]:
        """Those that the project's modules and classes define."""
        found: list[Value | None] = []
        for code in holder.code:
            if isinstance(code, Class):
                found.append(self._bound(code.find(name), holder, "classmethod"))
            elif isinstance(code, Namespace):
                found.append(self._module_member(code, name, node))
        found += [self._bound(owner.find(name), holder, "") for owner in holder.classes]
        return list(filter(None, found))

    def _module_member(self, module: Namespace, name: str, node: Node) -> Value | None:
        file = module.file
        if file is None or file.language == "python":
            return (file and self.global_of(file, name)) or self._context.modules.inner(
                module, name
            )
        found = self._exported(file, name)
        whole = None if found else self._exported(file, "default")
        return self.member(whole, name, node) if whole else found

    @staticmethod
    def _bound(member: Value | None, receiver: Value, only: str) -> Value | None:
        closure = member.code[0] if member and member.code else None
        if member is None or not isinstance(closure, Closure):
            return member
        decorators = [it.text for it in closure.node.decorators]
        is_python = closure.frame.file.language == "python"
        if is_python and ("staticmethod" in decorators or (only and only not in decorators)):
            return member
        return replace(member, code=(Method(closure, receiver),))

    def reached(
        self, path: str, node: Node, taints: tuple[Taint, ...] = (), key: str = ""
    ) -> Value:
        """A library's object, which is input if a pack says so."""
        path = _SAME_THING.get(path, path)[:_LONGEST_PATH]
        sources = self._context.modules.knowledge.meaning(
            self._context.frame.file.language, path
        ).sources
        if not sources or path in self._context.modules.fixed_sources:
            return Value(taints=taints, path=path)
        if sources[0].served:
            return stored_input("", self._context.spot(node))
        step = self._context.spot(node), f"`{path}` is untrusted input"
        immune = EVERY_KIND.difference(sources[0].detectors or EVERY_KIND)
        taint = Taint((path, key) if key else (path,), immune, (step,), immune)
        return Value(taints=(taint,), path=path, is_data=sources[0].structured)


def _inherited_path(holder: Value) -> str:
    """A model or manager of the project has the members of Django's."""
    classes = [*holder.classes, *(it for it in holder.code if isinstance(it, Class))]
    bases = (it for made in classes for it in made.library_bases())
    return next((it for it in bases if it.startswith("django.") and ".models." in it), "")
