"""Collects what each `unsafe impl Send` and `Sync` says of its type parameters."""

import re
from collections.abc import Iterator
from typing import Final

from tree_sitter import Node

from fold.frontends.rust.syntax import (
    Item,
    Syntax,
    bare_name,
    bounds_of,
    field_text,
    fields_of,
    text_of,
)
from fold.frontends.rust.types import parse_type
from fold.ir.rust import ThreadPromise
from fold.model.text import words

# Any other trait that the crate does not define may have `Send` or `Sync` among its supertraits.
_PLAIN_TRAITS: Final = words(
    "Send Sync Sized Copy Clone Debug Display Default Eq PartialEq Ord PartialOrd Hash Unpin Any "
    "Iterator IntoIterator ExactSizeIterator DoubleEndedIterator Fn FnMut FnOnce Future Read Write "
    "Seek BufRead Deref DerefMut AsRef AsMut Borrow BorrowMut From Into ToOwned Error Hasher "
    "BuildHasher"
)
_HOLDERS: Final = words(
    "& * slice array tuple Box Vec VecDeque LinkedList BinaryHeap HashMap HashSet",
    "BTreeMap BTreeSet",
    "Option Result Arc Rc Weak NonNull AtomicPtr UnsafeCell Cell RefCell OnceCell Mutex RwLock Pin",
    "ManuallyDrop MaybeUninit Sender Receiver",
)
_BLOCKS_AUTO_TRAITS: Final = re.compile(r"\*(?:mut|const) |\b(?:NonNull|Rc)<")
_DEEPEST: Final = 4


def thread_promises(syntax: Syntax) -> list[ThreadPromise]:
    return [
        promise
        for file in syntax.files.values()
        for impl in file.impls
        if bare_name(field_text(impl.node, "trait")) in ("Send", "Sync") and impl.is_unsafe
        for promise in _promises_of(impl, syntax)
    ]


def _promises_of(impl: Item, syntax: Syntax) -> Iterator[ThreadPromise]:
    written = field_text(impl.node, "type")
    owner = syntax.type_named(bare_name(written), impl)
    if owner is None or not _is_reachable(owner, impl, syntax) or _is_raw_handle(owner):
        return
    bounds = bounds_of(impl.node)
    for declared, given in zip(_parameters(owner), parse_type(written).arguments, strict=False):
        if given not in bounds:
            continue
        # `&T: Send` and `T::Item: Send` show that the author has dealt with `T` in another way.
        if any(
            subject != given
            and re.search(rf"\b{given}\b", subject)
            and {"Send", "Sync"} & set(listed)
            for subject, listed in bounds.items()
        ):
            continue
        implied = _with_supertraits(bounds[given], syntax)
        if implied is not None:
            row, column = impl.node.start_point
            holdings = _holdings_in(owner, declared, syntax, _DEEPEST)
            methods = list(_shared_methods(owner, declared))
            is_moved = any(_moves(*it) for it in methods)
            yield ThreadPromise(
                impl.file.path,
                row + 1,
                column + 1,
                bare_name(field_text(impl.node, "trait")),
                owner.name,
                given,
                sorted(implied),
                sorted(holdings or {"raw"} if is_moved else holdings),
                is_moved,
                any(_lends(*it) for it in methods),
            )


def _is_reachable(owner: Item, impl: Item, syntax: Syntax, depth: int = _DEEPEST) -> bool:
    """It is public, or passes its promise to a public type that holds it and makes none itself."""
    if syntax.is_obtainable(owner):
        return True
    trait = bare_name(field_text(impl.node, "trait"))
    explicit = {
        bare_name(field_text(it.node, "type"))
        for file in syntax.files.values()
        for it in file.impls
        if bare_name(field_text(it.node, "trait")) == trait
    }
    for holder in (it for named in syntax.types.values() for it in named if depth):
        free = [
            it for it in _parameters(holder) if not {"Send", "Sync"} & {*bounds_of(holder.node)[it]}
        ]
        if holder.name in explicit or not free:
            continue
        held = re.compile(rf"\b{owner.name}<[^>]*\b(?:{'|'.join(free)})\b")
        types = [text for body in _bodies(holder) for _, text in fields_of(body)]
        is_held = any(held.search(it) and not _BLOCKS_AUTO_TRAITS.search(it) for it in types)
        if is_held and _is_reachable(holder, impl, syntax, depth - 1):
            return True
    return False


def _is_raw_handle(owner: Item) -> bool:
    """Like a raw pointer, it gives access to its contents through unsafe methods alone."""
    methods = [
        (function, bare_name(field_text(holder, "trait")))
        for function in owner.file.functions
        if (holder := function.scope.holder) and bare_name(field_text(holder, "type")) == owner.name
    ]
    gives_access = any(
        trait not in ("Clone", "Debug")
        if trait
        else function.is_marked_public
        and not function.is_unsafe
        and not field_text(function.node, "return_type").startswith(("*", "bool", "usize"))
        for function, trait in methods
    )
    return not gives_access and any(function.is_unsafe for function, _ in methods)


def _parameters(item: Item) -> list[str]:
    listed = item.node.child_by_field_name("type_parameters")
    kinds = "type_parameter", "const_parameter"
    return [
        field_text(n, "name") for n in (listed.named_children if listed else ()) if n.type in kinds
    ]


def _with_supertraits(bounds: list[str], syntax: Syntax) -> set[str] | None:
    found: set[str] = set()
    pending = list(bounds)
    for bound in pending:
        name = bare_name(re.sub(r"^for\s*<[^>]*>\s*", "", bound).partition("(")[0])
        if name[:1] in "?'" or name in found:
            continue
        found.add(name)
        trait = syntax.traits.get(name)
        if trait is not None and trait.is_unsafe:
            return None  # its contract may say anything
        if trait is not None and not syntax.is_exported(trait):
            return None  # it is sealed, so the crate alone chooses the types
        if trait is not None:
            listed = trait.node.child_by_field_name("bounds")
            pending += map(text_of, listed.named_children if listed else ())
        elif name not in _PLAIN_TRAITS:
            return None
    return found


def _bodies(item: Item) -> list[Node | None]:
    body = item.node.child_by_field_name("body")
    if item.node.type != "enum_item" or body is None:
        return [body]
    return [variant.child_by_field_name("body") for variant in body.named_children]


def _holdings_in(item: Item, parameter: str, syntax: Syntax, depth: int) -> set[str]:
    types = [written for body in _bodies(item) for _, written in fields_of(body)]
    found = {way for written in types for way in _holdings(written, parameter, item, syntax, depth)}
    # `PhantomData<T>` beside an untyped pointer is how a type says that it owns a `T` there.
    is_erased = any(re.search(r"\*(?:mut|const) |NonNull<|AtomicPtr<", text) for text in types)
    if is_erased and any(re.search(rf"PhantomData<(?:Box<)?{parameter}>", text) for text in types):
        found.add("raw")
    if is_erased and any(re.search(rf"PhantomData<&'\w+ {parameter}>", text) for text in types):
        found.add("shared")
    return found


def _holdings(written: str, parameter: str, near: Item, syntax: Syntax, depth: int) -> set[str]:
    if written == parameter:
        return {"owned"}
    if written.startswith("dyn "):  # whatever implements `Trait<T>` may keep a `T`
        is_given = re.match(rf"dyn [\w:]+<[^=]*\b{parameter}\b", written)
        return {"owned"} if is_given and not re.search(r"\bSend\b", written) else set()
    parsed = parse_type(" ".join(written.split()))
    name = parsed.head.rpartition("::")[2]
    if name == "PhantomData" or not depth:
        return set()
    inner = [_holdings(argument, parameter, near, syntax, depth) for argument in parsed.arguments]
    if any(inner) and (alias := syntax.aliases.get(name)) and name not in _HOLDERS:
        meant = field_text(alias.node, "type")
        held = [p for p, ways in zip(_parameters(alias), inner, strict=False) if ways]
        return {way for p in held for way in _holdings(meant, p, alias, syntax, depth - 1)}
    own = syntax.type_named(name, near) if any(inner) else None
    if own is not None:
        pairs = zip(_parameters(own), inner, strict=False)
        return {way for p, ways in pairs if ways for way in _holdings_in(own, p, syntax, depth - 1)}
    ways = set().union(*inner)
    if not ways or name not in _HOLDERS:
        # Another crate's type may own its argument or only borrow it, as a raw pointer may.
        is_foreign = name[:1].isupper() and name not in syntax.types and "Phantom" not in name
        return {"raw"} if ways and is_foreign else set()
    if name in ("*", "NonNull", "AtomicPtr", "UnsafeCell", "Mutex", "Cell", "RefCell"):
        return {"raw"}
    if name == "&" and "mut " not in written.removesuffix(parsed.first) and ways == {"owned"}:
        return {"shared"}
    return {"counted"} if name == "Arc" and ways == {"owned"} else ways


def _shared_methods(owner: Item, parameter: str) -> Iterator[tuple[Item, Node, str]]:
    """The safe and open ones, each with its `impl` and the parameter's name there."""
    position = _parameters(owner).index(parameter)
    for function in owner.file.functions:
        holder = function.scope.holder
        if holder is None or function.is_unsafe:
            continue
        written = field_text(holder, "type")
        arguments = parse_type(written).arguments if written else ()
        is_open = function.is_marked_public or field_text(holder, "trait")
        if bare_name(written) != owner.name or position >= len(arguments) or not is_open:
            continue
        if re.match(r"\(\s*&(?:'\w+ )?self", field_text(function.node, "parameters")):
            yield function, holder, arguments[position]


def _lends(function: Item, holder: Node, name: str) -> bool:
    if "Sync" in (*bounds_of(holder).get(name, ()), *bounds_of(function.node).get(name, ())):
        return False
    aliases = re.findall(rf"\btype (\w+) = {re.escape(name)};", text_of(holder))
    spelled = "|".join([re.escape(name), *(f"Self::{it}" for it in aliases)])
    lent = rf"(?:Option<)?&(?:'\w+ )?(?:{spelled})>?"
    return bool(re.fullmatch(lent, field_text(function.node, "return_type")))


def _moves(function: Item, holder: Node, name: str) -> bool:
    """Whether a method takes, gives or mutably lends such a value, also by way of a closure."""
    own = bounds_of(function.node)
    bounds = {*bounds_of(holder).get(name, ()), *own.get(name, ())}
    if bounds & {"Send", "Copy"}:
        return False
    value = rf"(?:(?:Option|Result|Box|Vec)<|&(?:'\w+ )?mut )*{re.escape(name)}\b(?!::)"
    signature = field_text(function.node, "parameters")
    closures = " ".join([signature, *(bound for listed in own.values() for bound in listed)])
    result = field_text(function.node, "return_type")
    is_taken = re.search(rf":\s*(?!&){value}", signature)
    is_given = re.match(value, result) and not bounds & {"Clone", "Default"}
    is_made = re.search(rf"\bFn(?:Once|Mut)?\([^)]*\)\s*->\s*{value}", closures)
    is_made = None if "&'static self" in signature else is_made  # then no other thread drops it
    is_lent = re.search(rf"\bFn(?:Once|Mut)?\({value}", closures)
    return bool(is_taken or is_given or is_made or is_lent)
