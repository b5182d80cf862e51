"""Python's syntax as the common tree."""

from typing import ClassVar, Final, final

from tree_sitter import Node as Syntax

from fold.frontends.web.lowering import Lowering, children, unescaped
from fold.ir.web import Node

_OPERATORS: Final = {"and": "&&", "or": "||", "is": "==", "is not": "!="}


@final
class PythonLowering(Lowering):
    language = "python"
    same_parts: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("list", "tuple", "set", "expression_list"), "list"),
        **dict.fromkeys(("pattern_list", "tuple_pattern", "list_pattern"), "list"),
        **dict.fromkeys(("list_splat", "dictionary_splat", "list_splat_pattern"), "spread"),
        "dictionary_splat_pattern": "spread",
        "dictionary": "table",
        "block": "block",
        "concatenated_string": "concat",
        "return_statement": "return",
        "raise_statement": "raise",
        "assert_statement": "assert",
        "break_statement": "break",
        "continue_statement": "continue",
    }
    transparent = frozenset(
        {"parenthesized_expression", "await", "expression_statement", "decorator", "else_clause"}
        | {"as_pattern_target", "finally_clause", "if_clause", "type"}
    )
    ignored = frozenset({"pass_statement", "future_import_statement", "type_alias_statement"})

    def on_none(self, syntax: Syntax) -> Node:
        return self.make("word", syntax, "null")

    def on_integer(self, syntax: Syntax) -> Node:
        return self.make("number", syntax, self.text(syntax))

    on_float = on_integer

    def on_string(self, syntax: Syntax) -> Node:
        is_raw = "r" in self.text(syntax.children[0]).lower()
        parts = []
        for child in syntax.named_children:
            if child.type == "string_content":
                text = self.text(child)
                parts.append(self.make("text", syntax, text if is_raw else unescaped(text)))
            elif child.type == "interpolation":
                parts.append(self.field(child, "expression"))
        return self.template(syntax, parts)

    def on_attribute(self, syntax: Syntax) -> Node:
        return self.fields("member", syntax, "object", text=self.field_text(syntax, "attribute"))

    def on_subscript(self, syntax: Syntax) -> Node:
        key = syntax.child_by_field_name("subscript")
        if key is None or key.type != "slice":
            return self.fields("index", syntax, "value", "subscript")
        bounds = [self.make("word", key, "null")] * 3
        position = 0
        for child in key.children:
            if child.type == ":":
                position = min(position + 1, 2)
            elif not child.is_extra:
                bounds[position] = self.lower(child)
        return self.make("slice", syntax, "", [self.field(syntax, "value"), *bounds])

    def on_call(self, syntax: Syntax) -> Node:
        given = syntax.child_by_field_name("arguments")
        arguments = [given] if given and given.type != "argument_list" else children(given)
        return self.make("call", syntax, "", [self.field(syntax, "function"), *self.all(arguments)])

    def on_keyword_argument(self, syntax: Syntax) -> Node:
        return self.fields("keyword", syntax, "value", text=self.field_text(syntax, "name"))

    def on_pair(self, syntax: Syntax) -> Node:
        return self.fields("pair", syntax, "key", "value")

    def on_binary_operator(self, syntax: Syntax) -> Node:
        return self.binary(syntax)

    def on_boolean_operator(self, syntax: Syntax) -> Node:
        operator = _OPERATORS.get(self.field_text(syntax, "operator"), "")
        return self.fields("binary", syntax, "left", "right", text=operator)

    def on_comparison_operator(self, syntax: Syntax) -> Node:
        operands = self.all(children(syntax))
        if len(operands) != 2:
            return self.make("other", syntax, "", operands)
        operator = " ".join(self.field_text(syntax, "operators").split())
        return self.make("binary", syntax, _OPERATORS.get(operator, operator), operands)

    def on_not_operator(self, syntax: Syntax) -> Node:
        return self.fields("unary", syntax, "argument", text="!")

    def on_unary_operator(self, syntax: Syntax) -> Node:
        return self.fields("unary", syntax, "argument", text=self.field_text(syntax, "operator"))

    def on_conditional_expression(self, syntax: Syntax) -> Node:
        parts = self.all(children(syntax))
        if len(parts) != 3:
            return self.make("other", syntax, "", parts)
        return self.make("choice", syntax, "", [parts[1], parts[0], parts[2]])

    def on_list_comprehension(self, syntax: Syntax) -> Node:
        node = self.field(syntax, "body")
        conditions: list[Node] = []
        for clause in reversed(children(syntax)[1:]):
            if clause.type == "for_in_clause":
                head = [self.field(clause, "left"), self.field(clause, "right")]
                node, conditions = self.make("each", syntax, "", [*head, node, *conditions]), []
            else:
                conditions.append(self.lower(clause))
        return node

    on_generator_expression = on_set_comprehension = on_list_comprehension
    on_dictionary_comprehension = on_list_comprehension

    def on_assignment(self, syntax: Syntax) -> Node:
        return self.fields("declare", syntax, "left", "right", text=self.field_text(syntax, "type"))

    def on_named_expression(self, syntax: Syntax) -> Node:
        return self.fields("declare", syntax, "name", "value")

    def on_augmented_assignment(self, syntax: Syntax) -> Node:
        return self.augmented(syntax)

    def on_global_statement(self, syntax: Syntax) -> Node:
        self.reassigned.update(map(self.text, children(syntax)))
        return self.make("other", syntax)

    on_nonlocal_statement = on_global_statement

    def on_if_statement(self, syntax: Syntax) -> Node:
        rest = self.make("block", syntax)
        for clause in reversed([syntax, *syntax.children_by_field_name("alternative")]):
            if clause.type == "else_clause":
                rest = self.lower(clause)
            else:
                head = self.fields("if", clause, "condition", "consequence")
                head.parts.append(rest)
                rest = head
        return rest

    def on_for_statement(self, syntax: Syntax) -> Node:
        return self._with_else(self.fields("for", syntax, "left", "right", "body"), syntax)

    def on_while_statement(self, syntax: Syntax) -> Node:
        return self._with_else(self.fields("while", syntax, "condition", "body"), syntax)

    def _with_else(self, loop: Node, syntax: Syntax) -> Node:
        clause = syntax.child_by_field_name("alternative")
        if clause is None:
            return loop
        nothing = self.make("other", clause)
        maybe = self.make("if", clause, "", [nothing, self.lower(clause), nothing])
        return self.make("block", syntax, "", [loop, maybe])

    def on_try_statement(self, syntax: Syntax) -> Node:
        body, last, handlers = [self.field(syntax, "body")], self.make("block", syntax), []
        for clause in children(syntax)[1:]:
            if clause.type == "else_clause":
                body.append(self.lower(clause))
            elif clause.type == "finally_clause":
                last = self.lower(clause)
            else:
                handlers += self.all(children(clause)[-1:])
        return self.make("try", syntax, "", [self.make("block", syntax, "", body), last, *handlers])

    def on_with_statement(self, syntax: Syntax) -> Node:
        clauses = [it for it in children(syntax) if it.type == "with_clause"]
        items = [self.field(item, "value") for clause in clauses for item in children(clause)]
        return self.make("block", syntax, "", [*items, self.field(syntax, "body")])

    def on_as_pattern(self, syntax: Syntax) -> Node:
        value = self.lower(children(syntax)[0])
        return self.make("declare", syntax, "", [self.field(syntax, "alias"), value])

    def on_match_statement(self, syntax: Syntax) -> Node:
        cases = []
        for clause in children(syntax.child_by_field_name("body")):
            patterns = [it for it in children(clause) if it.type == "case_pattern"]
            inner = children(patterns[0]) if len(patterns) == 1 else patterns
            if inner and inner[0].type == "union_pattern":
                inner = children(inner[0])
            values = self.all(inner)
            if clause.child_by_field_name("guard") or len(patterns) > 1:
                values = [self.make("other", clause)]
            body = [self.field(clause, "consequence"), self.make("break", clause, "case")]
            block = self.make("block", clause, "", body)
            cases.append(self.make("case", clause, "", [block, *values]))
        return self.make("switch", syntax, "match", [self.field(syntax, "subject"), *cases])

    def on_import_statement(self, syntax: Syntax) -> Node:
        found = []
        for item in syntax.children_by_field_name("name"):
            alias = self.field_text(item, "alias")
            name = self.field_text(item, "name") if alias else self.text(item)
            self.imports[name] = None
            bound = name if alias else name.partition(".")[0]
            found.append(self.declare(item, alias or bound, self.imported(item, bound)))
        return self.make("block", syntax, "", found)

    def on_import_from_statement(self, syntax: Syntax) -> Node:
        source = self.field_text(syntax, "module_name")
        module = self.imported(syntax, source)
        if any(child.type == "wildcard_import" for child in syntax.children):
            return self.make("everything", syntax, source)
        found = []
        for item in syntax.children_by_field_name("name"):
            alias = self.field_text(item, "alias")
            name = self.field_text(item, "name") if alias else self.text(item)
            self.imports[f"{source.removesuffix('.')}.{name}"] = None  # it may be a module
            found.append(
                self.declare(item, alias or name, self.make("member", item, name, [module]))
            )
        return self.make("block", syntax, "", found)

    def on_decorated_definition(self, syntax: Syntax) -> Node:
        node = self.field(syntax, "definition")
        if node.kind == "declare":
            decorators = [it for it in children(syntax) if it.type == "decorator"]
            node.parts[1].decorators.extend(self.all(decorators))
        return node

    def on_function_definition(self, syntax: Syntax) -> Node:
        name = self.field_text(syntax, "name")
        body = self._without_docstring(self.field(syntax, "body"))
        return self.declare(
            syntax, name, self.function(syntax, name, self._inputs(syntax), body, [])
        )

    def on_lambda(self, syntax: Syntax) -> Node:
        body = self.fields("return", syntax, "body")
        return self.function(syntax, "", self._inputs(syntax), body, [])

    def on_class_definition(self, syntax: Syntax) -> Node:
        name = self.field_text(syntax, "name")
        bases = self.all(children(syntax.child_by_field_name("superclasses")))
        body = self._without_docstring(self.field(syntax, "body"))
        parts = [self.make("list", syntax, "", bases), body, self.make("list", syntax)]
        return self.declare(syntax, name, self.make("class", syntax, name, parts))

    @staticmethod
    def _without_docstring(body: Node) -> Node:
        body.parts = [part for part in body.parts if part.kind != "text"]
        return body

    def _inputs(self, function: Syntax) -> list[Node]:
        found = []
        for item in children(function.child_by_field_name("parameters")):
            if item.type in ("keyword_separator", "positional_separator"):
                continue
            is_wrapped = item.type.endswith("_parameter")
            parts = [self.lower(children(item)[0] if is_wrapped else item)]
            if item.child_by_field_name("value"):
                parts.append(self.field(item, "value"))
            annotation = "".join(self.field_text(item, "type").split())
            found.append(self.make("parameter", item, annotation, parts))
        return found
