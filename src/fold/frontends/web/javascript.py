"""The syntax of JavaScript and TypeScript as the common tree."""

from typing import ClassVar, Final, final

from tree_sitter import Node as Syntax

from fold.frontends.web.lowering import Lowering, children, unescaped
from fold.ir.web import Node, dotted

_OPERATORS: Final = {"===": "==", "!==": "!="}
_RAW_HTML: Final = "dangerouslySetInnerHTML"


@final
class JavaScriptLowering(Lowering):
    language = "javascript"
    same_parts: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("statement_block", "lexical_declaration"), "block"),
        **dict.fromkeys(("variable_declaration", "class_static_block"), "block"),
        **dict.fromkeys(("array", "array_pattern"), "list"),
        **dict.fromkeys(("spread_element", "rest_pattern"), "spread"),
        "return_statement": "return",
        "throw_statement": "raise",
        "break_statement": "break",
        "continue_statement": "continue",
    }
    transparent = frozenset(
        {"parenthesized_expression", "await_expression", "expression_statement", "else_clause"}
        | {"as_expression", "satisfies_expression", "non_null_expression", "jsx_expression"}
        | {"decorator", "computed_property_name", "finally_clause", "instantiation_expression"}
    )
    ignored = frozenset(
        {"interface_declaration", "type_alias_declaration", "ambient_declaration", "jsx_text"}
        | {"function_signature", "enum_declaration", "type_arguments", "type_annotation"}
    )

    def on_null(self, syntax: Syntax) -> Node:
        return self.make("word", syntax, "null")

    on_undefined = on_null

    def on_this(self, syntax: Syntax) -> Node:
        return self.make("name", syntax, self.text(syntax))

    on_super = on_this

    def on_number(self, syntax: Syntax) -> Node:
        return self.make("number", syntax, self.text(syntax))

    def on_string(self, syntax: Syntax) -> Node:
        return self.make("text", syntax, unescaped(self.text(syntax)[1:-1]))

    def on_property_identifier(self, syntax: Syntax) -> Node:
        return self.make("text", syntax, self.text(syntax))

    def on_regex(self, syntax: Syntax) -> Node:
        return self.make("regex", syntax, self.text(syntax))

    def on_template_string(self, syntax: Syntax) -> Node:
        parts = [
            self.lower(children(child)[0])
            if child.type == "template_substitution" and children(child)
            else self.make("text", child, unescaped(self.text(child)))
            for child in syntax.named_children
        ]
        return self.template(syntax, parts)

    def on_type_assertion(self, syntax: Syntax) -> Node:
        return self.lower(children(syntax)[-1])

    def on_labeled_statement(self, syntax: Syntax) -> Node:
        return self.field(syntax, "body")

    def on_member_expression(self, syntax: Syntax) -> Node:
        return self.fields("member", syntax, "object", text=self.field_text(syntax, "property"))

    def on_subscript_expression(self, syntax: Syntax) -> Node:
        return self.fields("index", syntax, "object", "index")

    def on_call_expression(self, syntax: Syntax) -> Node:
        function = syntax.child_by_field_name("function")
        given = syntax.child_by_field_name("arguments")
        callee = self.field(syntax, "function" if function else "constructor")
        if given is not None and given.type == "template_string":
            template = self.lower(given)  # a tag is given the values apart from the text
            is_raw = dotted(callee) == "String.raw"
            return template if is_raw else self.make("other", syntax, "", [callee, template])
        arguments = self.all(children(given))
        if callee.text == "await" and callee.kind == "name" and arguments:
            return arguments[-1]  # the grammar takes `await (x).y` for a call
        first = arguments[0].text if arguments and arguments[0].kind == "text" else ""
        if first and function and (function.type == "import" or dotted(callee) == "require"):
            return self.imported(syntax, first)
        if first.startswith("/") and callee.kind == "member":
            _name(arguments[-1], f"{callee.text.upper()} {first}")
        return self.make("call", syntax, "", [callee, *arguments])

    on_new_expression = on_call_expression

    def on_binary_expression(self, syntax: Syntax) -> Node:
        node = self.binary(syntax)
        node.text = _OPERATORS.get(node.text, node.text)
        return node

    def on_unary_expression(self, syntax: Syntax) -> Node:
        return self.fields("unary", syntax, "argument", text=self.field_text(syntax, "operator"))

    def on_update_expression(self, syntax: Syntax) -> Node:
        parts = [self.field(syntax, "argument"), self.make("other", syntax)]
        return self._noted(self.make("assign", syntax, "", parts))

    def on_ternary_expression(self, syntax: Syntax) -> Node:
        return self.fields("choice", syntax, "condition", "consequence", "alternative")

    def on_object(self, syntax: Syntax) -> Node:
        return self.make("table", syntax, "", map(self._entry, children(syntax)))

    on_object_pattern = on_object

    def _entry(self, syntax: Syntax) -> Node:
        kind = syntax.type
        if kind in ("pair", "pair_pattern"):
            key, value = self.field(syntax, "key"), self.field(syntax, "value")
        elif kind == "method_definition":
            key, value = self.field(syntax, "name"), self.on_function_expression(syntax)
        elif kind == "object_assignment_pattern":
            value = self.on_assignment_pattern(syntax)
            key = self.make("text", syntax, value.parts[0].text)
        elif kind.startswith("shorthand_property_identifier"):
            key, value = self.on_property_identifier(syntax), self.on_this(syntax)
        else:
            return self.lower(syntax)
        return self.make("pair", syntax, "", [key, _name(value, key.text)])

    on_shorthand_property_identifier_pattern = on_this

    def on_assignment_pattern(self, syntax: Syntax) -> Node:
        return self.fields("default", syntax, "left", "right")

    def on_variable_declarator(self, syntax: Syntax) -> Node:
        node = self.fields("declare", syntax, "name", "value")
        _name(node.parts[1], node.parts[0].text)
        if node.parts[0].kind == "name" and dotted(node.parts[1]) == "module.exports":
            node.parts[1] = self.make("table", syntax)
            exported = self._export(syntax, "default", node.parts[0])
            return self.make("block", syntax, "", [node, exported])
        return node

    def on_assignment_expression(self, syntax: Syntax) -> Node:
        node = self.fields("assign", syntax, "left", "right")
        target, value = node.parts
        name = dotted(target).removeprefix("module.")
        if name == "exports" or (name.startswith("exports.") and name.count(".") == 1):
            return self._export(syntax, name.partition(".")[2] or "default", value)
        _name(value, target.text)
        return self._noted(node)

    def on_augmented_assignment_expression(self, syntax: Syntax) -> Node:
        return self._noted(self.augmented(syntax))

    def _noted(self, assignment: Node) -> Node:
        if assignment.parts[0].kind == "name":
            self.reassigned.add(assignment.parts[0].text)
        return assignment

    def on_if_statement(self, syntax: Syntax) -> Node:
        return self.fields("if", syntax, "condition", "consequence", "alternative")

    def on_while_statement(self, syntax: Syntax) -> Node:
        return self.fields("while", syntax, "condition", "body")

    def on_do_statement(self, syntax: Syntax) -> Node:
        body = self.fields("block", syntax, "body", "condition")
        return self.make("while", syntax, "", [self.make("other", syntax), body])

    def on_for_statement(self, syntax: Syntax) -> Node:
        body = self.fields("block", syntax, "body", "increment")
        loop = self.make("while", syntax, "", [self.field(syntax, "condition"), body])
        return self.make("block", syntax, "", [self.field(syntax, "initializer"), loop])

    def on_for_in_statement(self, syntax: Syntax) -> Node:
        return self.fields("for", syntax, "left", "right", "body")

    def on_try_statement(self, syntax: Syntax) -> Node:
        node = self.fields("try", syntax, "body", "finalizer")
        if handler := syntax.child_by_field_name("handler"):
            name = self.field_text(handler, "parameter")
            caught = self.declare(handler, name, self.make("other", handler))
            body = [caught] * name.isidentifier() + [self.field(handler, "body")]
            node.parts.append(self.make("block", handler, "", body))
        return node

    def on_switch_statement(self, syntax: Syntax) -> Node:
        node = self.fields("switch", syntax, "value")
        for case in children(syntax.child_by_field_name("body")):
            body = self.make("block", case, "", self.all(case.children_by_field_name("body")))
            values = self.all(case.children_by_field_name("value"))
            node.parts.append(self.make("case", case, "", [body, *values]))
        return node

    def on_function_expression(self, syntax: Syntax) -> Node:
        single = syntax.child_by_field_name("parameter")
        given = [single] if single else children(syntax.child_by_field_name("parameters"))
        body = self.field(syntax, "body")
        if body.kind != "block":
            body = Node("return", "", [body], body.line, body.column)
        decorators = self.all(syntax.children_by_field_name("decorator"))
        name = self.field_text(syntax, "name")
        parameters = [self._parameter(it) for it in given]
        for item, parameter in zip(given, parameters, strict=True):
            # TypeScript's `constructor(private store: Store)` also makes a member.
            if any(it.type in ("accessibility_modifier", "readonly") for it in item.children):
                this, value = self.make("name", item, "this"), parameter.parts[0]
                member = self.make("member", item, value.text, [this])
                body.parts.insert(0, self.make("assign", item, "", [member, value]))
        return self.function(syntax, name, parameters, body, decorators)

    on_arrow_function = on_generator_function = on_function_expression

    def on_function_declaration(self, syntax: Syntax) -> Node:
        function = self.on_function_expression(syntax)
        return self.declare(syntax, function.text, function)

    on_generator_function_declaration = on_function_declaration

    def _parameter(self, syntax: Syntax) -> Node:
        if syntax.type == "assignment_pattern":
            return self.fields("parameter", syntax, "left", "right")
        if not syntax.type.endswith("_parameter"):
            return self.make("parameter", syntax, "", [self.lower(syntax)])
        annotation = "".join(self.field_text(syntax, "type").lstrip(":").split())
        node = self.fields("parameter", syntax, "pattern", text=annotation)
        decorators = self.all(syntax.children_by_field_name("decorator"))
        if syntax.type == "optional_parameter" or decorators or syntax.child_by_field_name("value"):
            node.parts += [self.field(syntax, "value"), *decorators]
        return node

    def on_class(self, syntax: Syntax) -> Node:
        bases: list[Syntax] = []
        for heritage in (it for it in children(syntax) if it.type == "class_heritage"):
            for clause in children(heritage):
                is_typescript = clause.type.endswith("_clause")
                bases += clause.children_by_field_name("value") if is_typescript else [clause]
        members: list[Node] = []
        decorators: list[Node] = []
        for member in children(syntax.child_by_field_name("body")):
            if member.type == "decorator":
                decorators.append(self.lower(member))
            elif member.type == "method_definition":
                members.append(self.on_function_declaration(member))
                members[-1].parts[1].decorators.extend(decorators)
                decorators = []
            elif member.type.endswith("field_definition"):
                name = self.field_text(member, "name") or self.field_text(member, "property")
                members.append(self.declare(member, name, _name(self.field(member, "value"), name)))
        parts = [
            self.make("list", syntax, "", self.all(bases)),
            self.make("block", syntax, "", members),
            self.make("list", syntax, "", self.all(syntax.children_by_field_name("decorator"))),
        ]
        return self.make("class", syntax, self.field_text(syntax, "name"), parts)

    def on_class_declaration(self, syntax: Syntax) -> Node:
        node = self.on_class(syntax)
        return self.declare(syntax, node.text, node)

    on_abstract_class_declaration = on_class_declaration

    def on_import_statement(self, syntax: Syntax) -> Node:
        found = []
        for clause in children(syntax):
            if clause.type == "import_require_clause":
                module = self.imported(clause, self.field(clause, "source").text)
                found.append(self.declare(clause, self.text(children(clause)[0]), module))
            elif clause.type == "import_clause":
                module = self.imported(syntax, self.field(syntax, "source").text)
                for item in children(clause):
                    found += self._imported_names(item, module)
        return self.make("block", syntax, "", found)

    def _imported_names(self, item: Syntax, module: Node) -> list[Node]:
        if item.type == "namespace_import":
            return [self.declare(item, self.text(name), module) for name in children(item)]
        pairs = [
            (self.field_text(it, "name"), self.field_text(it, "alias")) for it in children(item)
        ]
        return [
            self.declare(item, alias or name, self.make("member", item, name, [module]))
            for name, alias in (
                pairs if item.type != "identifier" else [("default", self.text(item))]
            )
        ]

    def on_export_statement(self, syntax: Syntax) -> Node:
        is_default = any(child.type in ("default", "=") for child in syntax.children)
        if syntax.child_by_field_name("declaration"):
            node = self.field(syntax, "declaration")
            found = node.parts if node.kind == "block" else [node]
            for declaration in found:
                declaration.text = "export"
            if is_default and node.kind == "declare":
                found = [node, self._export(syntax, "default", node.parts[0])]
            return self.make("block", syntax, "", found)
        if is_default and children(syntax):
            return self._export(syntax, "default", self.lower(children(syntax)[-1]))
        source = self.field(syntax, "source").text
        module = self.imported(syntax, source) if source else None
        found = []
        for clause in children(syntax):
            if clause.type == "namespace_export" and module:
                found += [self._export(it, self.text(it), module) for it in children(clause)]
            for item in children(clause) if clause.type == "export_clause" else ():
                name = self.field_text(item, "name")
                value = self.make(
                    "member" if module else "name", item, name, filter(None, [module])
                )
                found.append(self._export(item, self.field_text(item, "alias") or name, value))
        if module and not found:
            return self.make("everything", syntax, source)
        return self.make("block", syntax, "", found)

    def _export(self, at: Syntax, name: str, value: Node) -> Node:
        """Under a name that no variable can have."""
        node = self.declare(at, f"exports.{name}", _name(value, name))
        node.text = "export"
        return node

    def on_jsx_element(self, syntax: Syntax) -> Node:
        tag = syntax.child_by_field_name("open_tag") or syntax
        properties, inner = [], self.all(children(syntax)[1:-1]) if tag is not syntax else []
        for attribute in tag.children_by_field_name("attribute"):
            parts = children(attribute)
            if attribute.type != "jsx_attribute":
                properties.append(self.lower(attribute))
            elif self.text(parts[0]) == _RAW_HTML:
                callee = self.make("name", attribute, _RAW_HTML)
                inner.append(self.make("call", attribute, "", [callee, *self.all(parts[1:])]))
            elif len(parts) == 2:
                properties.append(self.make("pair", attribute, "", self.all(parts)))
        table = self.make("table", tag, "", properties)
        inner = [part for part in inner if part.kind != "other" or part.parts]
        return self.make("element", syntax, "", [self.field(tag, "name"), table, *inner])

    on_jsx_self_closing_element = on_jsx_element


def _name(value: Node, name: str) -> Node:
    """An anonymous function is known by what it is stored in, also through a wrapper."""
    inner = value
    while inner.kind == "call" and len(inner.parts) == 2 and inner.parts[0].kind == "name":
        inner = inner.parts[1]
    if inner.kind in ("function", "class") and not inner.text:
        inner.text = name
    return value
