"""Runs a template with the variables of the call that renders it."""

from typing import Final, final

from fold.frontends.web import library, sinks, templates
from fold.frontends.web.context import Context, Evaluator
from fold.frontends.web.knowledge import Renderer
from fold.frontends.web.library import Arguments
from fold.frontends.web.scopes import File, Frame
from fold.frontends.web.values import CLEAN, REQUEST, Value, with_step
from fold.ir.web import Node, walk

_DEEPEST: Final = 5
_ESCAPED_BY_FLASK: Final = (".html", ".htm", ".xml", ".xhtml", ".svg")


@final
class Rendering:
    def __init__(self, context: Context, evaluator: Evaluator) -> None:
        self._context = context
        self._evaluator = evaluator
        self._stack: list[str] = []  # the rendering file, and the templates that include this one

    def render(self, row: Renderer, node: Node, arguments: Arguments) -> None:
        template = sinks.selected(row.template, CLEAN, arguments) or CLEAN
        tables = [sinks.selected(row.variables, CLEAN, arguments) or CLEAN]
        tables.append(Value(fields=dict(arguments.named.items())))
        frame, spot = self._context.frame, self._context.spot(node)
        if self._stack:  # an included template sees the variables of the one around it
            tables.insert(0, Value(fields=dict(frame.variables.items())))
        variables = library.merged_tables(tables)
        for name in (it for it in template.constants if isinstance(it, str)):
            file = self._inline(name, node) if row.inline else self._file(name, row)
            if file is None or len(self._stack) > _DEEPEST or file.path in self._stack[1:]:
                continue
            inner = Frame(file, frame.name if row.inline else "", file.frame)
            if file.language == "python":
                inner.variables[REQUEST] = Value(path=REQUEST)
            inner.variables["locals"] = variables
            mentioned = [it.text for it in walk(file.body) if it.kind == "name"]
            for key in [*variables.fields_by_name, *(mentioned if variables.taints else ())]:
                value = library.item(variables, key, "")
                inner.variables[key] = with_step(value, spot, f"given to the template as `{key}`")
            self._run(inner)

    def _run(self, frame: Frame) -> None:
        context = self._context
        outer, cleared = context.frame, context.cleared
        self._stack.append(outer.file.path)
        context.frame = frame
        try:
            self._evaluator.run(frame.file.body)
        finally:
            self._stack.pop()
            context.frame, context.cleared = outer, cleared

    def _file(self, name: str, row: Renderer) -> File | None:
        escapes = not (row.escapes_by_suffix and ".html." in name) or name.endswith(
            _ESCAPED_BY_FLASK
        )
        return self._context.modules.template(self._context.frame.file.path, name, escapes)

    def _inline(self, text: str, call: Node) -> File:
        module = templates.read_template("", text)
        for node in walk(module.body):
            node.line, node.column = call.line, call.column
        return File(self._context.frame.file.path, module)
