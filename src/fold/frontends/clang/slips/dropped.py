"""Results and changes that nothing ever sees."""

import re
from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.misuses import REMOVERS, value_of
from fold.frontends.clang.slips.purity import has_no_effect, is_pure
from fold.frontends.clang.slips.tree import (
    JUMPS,
    LOOPS,
    STEPS,
    Fault,
    Faults,
    Tree,
    assignment,
    constructs,
    is_same,
    library_name,
    local,
    meaning,
    own_member,
    receiver,
    unconverted,
)
from fold.frontends.clang.texts import CONDITIONAL_DIRECTIVE
from fold.frontends.clang.types import CType
from fold.ir.outline import DROPPED, UNHEEDED
from fold.model.text import words, words_of

_STATUSES: Final = ("status", "statusor", "expected", "error_code")
_QUERIES: Final = words("substr find rfind compare count size length empty c_str")
_GUARD: Final = re.compile(r"(?:[lL]ock|[gG]uard|[lL]ocker)$")
_ARITHMETIC: Final = words("+ - * / % << >> & | ^")
_EXCUSE: Final = re.compile(
    rb"(?i)(?://|/\*).*(?:ignor\w+(?![\w-])|effort|error|fail|care\b|matter|in case)"
)
# What is tried on the way out or in case it is needed, and what only tells of a failure.
_BEST_EFFORT: Final = words(
    "remove delete unlink destroy cleanup release unlock cancel try error fail warn log"
)
_ERROR_OUTPUTS: Final = words("err error errors errmsg")
# Per function, the argument that is its file.
_TRANSFERS: Final = {
    **dict.fromkeys(words("fwrite fread"), 3),
    **dict.fromkeys(words("write read pwrite pread fsync fdatasync ftruncate rename"), 0),
}
_FILE_CALLS: Final = (*sorted(_TRANSFERS), "fclose", "fflush", "fseek", "close", "unlink", "lseek")
_MUTATORS: Final = words(
    "push_back emplace_back pop_back clear insert emplace erase append assign resize operator+="
)


def without_effect(tree: Tree) -> Faults:
    for node in tree.statements():
        is_arithmetic = node.kind == kinds.BINARY and node.operator in _ARITHMETIC
        if is_arithmetic and not node.in_macro and is_pure(tree, node):
            yield Fault(node, f"the result of this `{node.operator}` is dropped", DROPPED)


def library_results(tree: Tree) -> Faults:
    """Also those of the project's own getters."""
    for statement in tree.statements():
        node = value_of(statement)
        called = node.referenced if node.kind == kinds.CALL else None
        if called is None or called.kind not in (kinds.FUNCTION, kinds.METHOD) or node.in_macro:
            continue
        name, method = library_name(node), called.spelling
        is_constant = bool(api.CXXMethod_isConst(called.cursor))
        if name in REMOVERS and len(node.arguments) > 1:
            message = f"`{name}` only moves elements, and its result says where to `erase`"
        elif name == "std::operator+" or (is_constant and _is_query(tree, called)):
            message = f"`{method}` changes nothing, and its result is dropped"
        elif name and method == "try_lock":
            message = "`try_lock` may fail, and the code goes on as if it had the lock"
        elif name == "std::unique_ptr::release" and _is_only_use(tree, receiver(node)):
            message = "`release` deletes nothing, and the pointer that it gives up is dropped"
        else:
            continue
        yield Fault(node, message, DROPPED)


def _is_query(tree: Tree, method: Node) -> bool:
    if method.in_system_header:
        return method.spelling in _QUERIES
    definition = method.definition
    body = definition.children[-1].children if definition and definition.children else []
    is_getter = len(body) == 1 and body[0].kind == kinds.RETURN and bool(body[0].children)
    if not is_getter:
        return False
    value = body[0].children[0]
    if value.evaluate() is not None or local(unconverted(value)) is not None:
        return False  # a stub gives a constant or its argument, where another type has more to do
    return tree.type_of(method).result.category != types.VOID and has_no_effect(tree, method)


def _is_only_use(tree: Tree, holder: Node | None) -> bool:
    """Of a member, in a function that has no other pointer to hand on."""
    member = own_member(holder) if holder else None
    if member is None or any(tree.type_of(it).is_pointer for it in tree.function.arguments):
        return False
    return all(tree.method_on(it) in ("release", "operator bool") for it in tree.mentions(member))


def unnamed_objects(tree: Tree) -> Faults:
    for statement in tree.statements():
        node = value_of(statement)
        record = tree.record(tree.type_of(node)) if constructs(node) else None
        if record is None or node.in_macro:
            continue
        name = record.template_name.rpartition("::")[2]
        is_constructor = tree.function.kind == kinds.CONSTRUCTOR
        if any(part.template_name == "std::exception" for part, _ in record.subobjects()):
            yield Fault(node, f"this `{name}` is made, but not thrown")
        elif _GUARD.search(name) and record.needs_destruction:
            yield Fault(node, f"this `{name}` has no name, so it ends with the statement")
        elif is_constructor and record is tree.symbols.records.owner(tree.function):
            yield Fault(node, f"this makes another `{name}`, and does not initialize this one")


def _is_status(tree: Tree, ctype: CType) -> bool:
    return tree.class_name(ctype).lower().endswith(_STATUSES)


def statuses(tree: Tree) -> Faults:
    """A `Status`, or a `bool` beside an error's text, in a function that deals in failures."""
    for call in tree.statements():
        called = call.referenced if call.kind == kinds.CALL else None
        if called is None or called.kind not in (kinds.FUNCTION, kinds.METHOD):
            continue
        result = tree.type_of(called).result
        if _is_status(tree, result):
            owner = tree.symbols.records.owner(called)
            if owner is not None and owner.type is result.unqualified and not receiver(call):
                if not call.in_macro and api.CXXMethod_isStatic(called.cursor):
                    message = f"this `{owner.node.spelling}` is made, but not returned"
                    yield Fault(call, message, DROPPED)
                continue
            holders = [it for it in tree.of(kinds.VARIABLE, kinds.MEMBER) if tree.follows(call, it)]
            can_tell = _is_status(tree, tree.type_of(tree.function).result) or any(
                _is_status(tree, tree.type_of(it)) for it in holders
            )
        else:
            can_tell = result.scalar == "u1" and (
                _hands_on_error(tree, call) or _is_tested_nearby(tree, call, called)
            )
        if can_tell and _is_needed(called.spelling) and not _is_excused(tree, call):
            name = "::".join(called.qualified_name().split("::")[-2:])
            message = f"the result of `{name}` is dropped, so its failure goes unnoticed"
            yield Fault(call, message, UNHEEDED)


def _is_needed(name: str) -> bool:
    """A folder that cannot be made may be there already."""
    parts = words_of(name).split()
    return _BEST_EFFORT.isdisjoint(parts) and parts[-2:] not in (["create", "dir"], ["make", "dir"])


def _hands_on_error(tree: Tree, call: Node) -> bool:
    """It is given a place for an error's text, which is not looked at afterwards."""
    last = call.arguments[-1].stripped() if call.arguments else call
    output = local(last.children[0] if last.kind == kinds.UNARY else last)
    if output is None or output.spelling not in _ERROR_OUTPUTS:
        return False
    is_asked = any(tree.method_on(it) == "empty" for it in tree.mentions_after(output, call)[:1])
    return not is_asked and tree.type_of(tree.function).result.scalar == "u1"


def _is_tested_nearby(tree: Tree, call: Node, called: Node) -> bool:
    """It has an output, and the function leaves if any other call of it fails."""
    parameters = tree.type_of(called).parameters
    if not any(it.is_pointer and not it.target.is_const for it in parameters):
        return False
    others = [it for it in tree.calls(call.spelling) if not is_same(it, call)]
    for other in others:
        test, branch = tree.user(other), tree.around(other, kinds.IF)
        if test.kind != kinds.UNARY or branch is None or not tree.is_condition(test):
            return False
        if all(it.kind != kinds.RETURN for it in branch.children[1].walk()):
            return False
    return bool(others)


def _is_excused(tree: Tree, call: Node) -> bool:
    """By a comment, or since the function has failed already."""
    if call.in_macro or _EXCUSE.search(tree.lines_around(call)):
        return True
    if tree.around(call, kinds.CATCH, kinds.LAMBDA) or tree.function.kind == kinds.DESTRUCTOR:
        return True
    for branch in [it for it in tree.ancestors(call) if it.kind == kinds.IF]:
        test = branch.children[0].stripped()
        is_negated = test.kind == kinds.UNARY and test.operator == "!"
        asks = (test.children[0].stripped() if is_negated else test).spelling == "ok"
        if asks and tree.is_inside(call, branch.children[1]) == is_negated:
            return True
    block = tree.user(call)
    end = block.children[-1].stripped() if block.kind == kinds.COMPOUND else block
    is_branch = tree.user(block).kind == kinds.IF
    return is_branch and end.kind in JUMPS and not _succeeds(end)


def _succeeds(jump: Node) -> bool:
    values = [unconverted(it) for it in jump.children] if jump.kind == kinds.RETURN else []
    return any(it.spelling.lower() in ("ok", "okstatus") or it.evaluate() == 1 for it in values)


def failures_of_files(tree: Tree) -> Faults:
    """One bare call, in a function that returns a `Status` or tests its other calls on the file."""
    calls = tree.calls(*_FILE_CALLS)
    result = tree.type_of(tree.function).result
    if result.category == types.VOID:
        return
    calls = [it for it in calls if library_name(it).removeprefix("std::") == it.spelling]
    bare = [it for it in calls if it.spelling in _TRANSFERS and tree.is_statement(it)]
    if len(bare) != 1 or tree.calls("ferror", "feof") or _is_excused(tree, bare[0]):
        return
    call = bare[0]
    if any(it.spelling in ("stdout", "stderr") for it in call.walk()):
        return
    files = [meaning(it) for it in call.arguments[_TRANSFERS[call.spelling] :][:1]]
    tests = [
        (other, f"that of `{other.spelling}` is used")
        for other in calls
        if not tree.is_statement(other) and tree.user(other).kind != kinds.C_CAST
        if any(meaning(it) in files for it in other.arguments)
    ]
    if tests or _is_status(tree, result):
        message = f"the result of `{call.spelling}` is dropped, so its failure goes unnoticed"
        yield Fault(call, message, UNHEEDED, tuple(tests[:1]))


def unread_statuses(tree: Tree) -> Faults:
    """A call's `Status` is stored, and then overwritten or left behind."""
    for variable in tree.of(kinds.VARIABLE):
        if not _is_status(tree, tree.type_of(variable)) or variable.attributes:
            continue
        mentions = tree.mentions(variable)
        stores = [(variable, variable.initializer)]
        for mention in mentions:
            sides = assignment(tree.user(mention))
            if sides and is_same(mention, sides[0]) and tree.is_statement(tree.user(mention)):
                stores.append((tree.user(mention), sides[1]))
        for store, value in stores:
            call = unconverted(value) if value else store
            if _may_fail(tree, call) and _is_lost(tree, variable, store):
                message = (
                    f"the result of `{call.spelling}` is stored in `{variable.spelling}`, "
                    "but never looked at"
                )
                yield Fault(call, message, DROPPED)


def _may_fail(tree: Tree, call: Node) -> bool:
    called = call.referenced if call.kind == kinds.CALL else None
    if called is None or called.kind not in (kinds.FUNCTION, kinds.METHOD) or call.in_macro:
        return False
    is_success = "ok" in words_of(called.spelling).split()
    return not is_success and _is_needed(called.spelling) and not _is_excused(tree, call)


def _is_lost(tree: Tree, variable: Node, store: Node) -> bool:
    mentions, later = tree.mentions(variable), tree.mentions_after(variable, store)
    if any(tree.around(it, kinds.LAMBDA) or _is_lent(tree, it) for it in mentions):
        return False
    if CONDITIONAL_DIRECTIVE.search(tree.texts.between(store.start, tree.function.end)):
        return False
    loop = tree.around(store, *LOOPS)
    if loop is not None and not tree.is_inside(variable, loop) and store.kind == kinds.CALL:
        inside = [it for it in mentions if tree.is_inside(it, loop)]
        leaves = any(tree.is_inside(it, loop) for it in tree.of(*JUMPS))
        if len(inside) == 1 and not leaves and is_same(tree.user(tree.user(store)), loop):
            return True  # by the next iteration
    if not later:
        return (loop is None or tree.is_inside(variable, loop)) and not tree.of(kinds.GOTO)
    again = tree.user(later[0])
    sides = assignment(again)
    if sides is None or any(tree.is_inside(it, again) for it in later[1:]):
        return False
    between = [it for it in tree.of(*JUMPS) if tree.follows(it, store) and tree.follows(again, it)]
    block = tree.user(again)
    is_certain = block.kind == kinds.COMPOUND and tree.is_inside(store, block)
    is_repeated = loop is not None and not tree.is_inside(again, loop)
    return is_certain and is_same(sides[0], later[0]) and not between and not is_repeated


def _is_lent(tree: Tree, mention: Node) -> bool:
    user = tree.user(mention)
    return user.kind == kinds.VARIABLE or (user.kind == kinds.UNARY and user.operator == "&")


def changed_copies(tree: Tree) -> Faults:
    """A variable that was meant to be a reference: it is only ever changed."""
    for variable in tree.of(kinds.VARIABLE, kinds.PARAMETER):
        record = tree.record(tree.type_of(variable))
        mentions = tree.mentions(variable) if record else []
        if record is None or not mentions or not all(_is_changed(tree, it) for it in mentions):
            continue
        made = variable.initializer if variable.kind == kinds.VARIABLE else None
        source = unconverted(made) if made else variable
        called = source.referenced if source.kind == kinds.CALL else None
        is_copy = source.kind in (kinds.PARAMETER, kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT) or (
            called is not None and tree.type_of(called).result.category == types.REFERENCE
        )
        is_copy = is_copy or (source.kind == kinds.UNARY and source.operator == "*")
        has_own_end = record.destructor is not None and not record.is_library
        has_own_end = has_own_end and not api.CXXMethod_isDefaulted(
            (record.destructor or variable).cursor
        )
        if is_copy and source.spelling != "move" and local(mentions[0]) and not has_own_end:
            message = f"`{variable.spelling}` is a copy, so this change is lost"
            yield Fault(mentions[0], message, steps=((variable, "it is no reference"),))


def _is_changed(tree: Tree, part: Node) -> bool:
    """By a statement that does nothing else with it."""
    user, call = tree.user(part), tree.call_on(part)
    if call is not None and call.spelling != "operator=":
        is_owned = tree.class_of(part).startswith("std::") and bool(library_name(call))
        return is_owned and call.spelling in _MUTATORS and tree.is_statement(call)
    field = user.referenced if user.kind == kinds.MEMBER else None
    if field is not None:
        is_part = field.kind == kinds.FIELD and tree.type_of(field).category != types.REFERENCE
        return is_part and not tree.type_of(part).is_pointer and _is_changed(tree, user)
    if part.kind != kinds.MEMBER or not tree.is_statement(user):
        return False
    if user.kind == kinds.UNARY:
        return user.operator in STEPS
    sides = assignment(user)
    if sides is not None:
        record = tree.record(tree.type_of(part))
        return is_same(part, sides[0]) and (record is None or record.is_library)
    return user.kind == kinds.COMPOUND_ASSIGNMENT and is_same(part, user.children[0].stripped())
