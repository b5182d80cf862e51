"""Changes to the public signatures and layouts of C, C++ and Rust."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.frontends.clang.interface import interface_of
from fold.model.finding import Gap
from fold.model.paths import is_header, is_test
from fold.pipeline.inputs.collect import collect_inputs
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.tasks.workers import Lost
from fold.review.context import Context
from fold.review.snapshot import Snapshot
from fold.review.tokens import tokens_of

# By name: each description, with where it stands.
Interface = dict[str, dict[str, tuple[str, int]]]

_PUBLIC_FOLDER: Final = re.compile(r"(?:^|/)(?:include|inc|public|api)/")
_PRIVATE_NAME: Final = re.compile(
    r"(?i)(?:^|[/_.-])(?:internal|private|priv|detail|impl|examples?)s?(?:[/_.-])"
)
_EXPORT_MARK: Final = re.compile(rb"(?m)^[ \t]*\w*(?:_API|EXPORT|_PUBLIC|[A-Z_]EXTERN)\b[ (]")
_LAYOUT: Final = re.compile(r"(?P<head>[^{]*?) ?\{(?P<body>.*)\}(?: of (?P<size>\d+) bytes)?")
_OFFSET: Final = re.compile(r"(.+?)(?: at ([\d.e+]+))?")
_MOST_HEADERS: Final = 24
_MOST_MEMBERS: Final = 4
_LONGEST_DESCRIPTION: Final = 300


def public_headers(snapshot: Snapshot) -> list[str]:
    """Those in a folder for them; else those that mark exports; else all."""
    headers = [
        path
        for path in sorted(snapshot.files)
        if is_header(path)
        and snapshot.is_own(path)
        and not (is_test(path) or _PRIVATE_NAME.search(path))
    ]
    placed = list(filter(_PUBLIC_FOLDER.search, headers))
    snapshot.prefetch([] if placed else headers)
    return placed or [it for it in headers if _EXPORT_MARK.search(snapshot.read(it))] or headers


def affected_headers(context: Context, snapshot: Snapshot, changed: set[str]) -> list[str]:
    """The public ones that changed, or that include a header that did."""
    names = [posixpath.basename(it) for it in changed if is_header(it)]
    if not names:
        return []
    public = [it for it in public_headers(snapshot) if is_selected(it, context.options)]
    snapshot.prefetch(public)
    including = re.compile(
        rf"include\s*[\"<](?:.*/)?(?:{'|'.join(map(re.escape, names))})".encode(errors="replace")
    )
    found = [it for it in public if it in changed]
    others = [it for it in public if it not in changed and including.search(snapshot.read(it))]
    capped = "its declarations were not compared, since too many headers include the changed ones"
    if snapshot is context.head:
        context.coverage.left_out += [Gap(path, capped) for path in others[_MOST_HEADERS:]]
    return found + others[:_MOST_HEADERS]


def header_interface(context: Context, headers: list[str], flags: list[str]) -> Interface:
    """The working directory is the exported tree."""
    interface: Interface = defaultdict(dict)
    if not headers:
        return interface
    options = replace(context.options, paths=headers, compile_db=None, compiler_flags=flags)
    units = collect_inputs(options).units
    with context.run().pool(interface_of) as pool:
        for index, found in sorted(pool.map(list(units))):
            path = Path(units[index].path).relative_to(Path.cwd()).as_posix()
            if isinstance(found, Lost):
                context.coverage.failed.append(Gap(path, found.reason))
                continue
            for name, description, line in found:
                # Giving a C function its prototype changes no call that worked.
                interface[name][description.replace("(void)", "()")] = path, line
    return interface


def crate_interface(snapshot: Snapshot, changed: Iterable[str]) -> Interface:
    """Of the libraries that hold the changed files."""
    from fold.frontends.rust.outlines import name_of
    from fold.frontends.rust.syntax import SourceFile, Syntax, modules_of

    interface: Interface = defaultdict(dict)
    roots = [posixpath.dirname(it) for it in snapshot.files if posixpath.basename(it) == "lib.rs"]
    for root in (it for it in roots if any(path.startswith(it) for path in changed)):
        paths = [it for it in snapshot.files if it.startswith(root) and it.endswith(".rs")]
        paths = [
            it for it in paths if not (is_test(it) or re.search(r"/bin/|(?:^|/)main\.rs$", it))
        ]
        snapshot.prefetch(paths)
        files = [SourceFile(it, snapshot.read(it), modules_of(it, root or ".")) for it in paths]
        crate = Syntax(files)
        for file in files:
            items = [(name_of(it), it) for it in file.functions if crate.is_callable(it)]
            items += [(it.name, it) for it in file.types if crate.is_exported(it)]
            for name, item in items:
                body = item.node.child_by_field_name("body")
                end = body.start_byte if body and item in file.functions else item.node.end_byte
                words = tokens_of(
                    file.data[item.node.start_byte : end].decode(errors="replace"), True
                )[0]
                description = _visible(words)
                interface[name][description] = file.path, item.node.start_point[0] + 1
    return interface


def _visible(words: list[str]) -> str:
    """Without attributes, the names of parameters, and the private fields of a struct."""
    text = re.sub(r"# \[.*?\] ", "", " ".join(words))
    if "fn" in words[:6]:
        text = re.sub(r"(?<=[(,] )(?:mut )?[a-z_]\w* : ", "", text)
    elif "struct" in words[:3] and "{" in text:
        head, _, body = text.removesuffix("}").partition("{")
        fields = re.split(r" , (?=(?:pub (?:\( \w+ \) )?)?\w+ : )", body.strip())
        public = [it for it in fields if re.match(r"pub \w", it)]
        text = head + "{ " + " , ".join(public + [".."] * (len(public) < len(fields))) + " }"
    return re.sub(r" (?=[,:()<>\[\];])|(?<=[(<\[&]) |(?<=::) ", "", text)


def _members(body: str) -> dict[str, str]:
    """Each with its offset, if that is known."""
    parts, depth = [""], 0
    for token in re.findall(r"->|<<|.", body):
        depth += (token in "([{<") - (token in ")]}>")
        if token in ";," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    found = (_OFFSET.fullmatch(it.strip()) for it in parts)
    return {it[1]: it[2] for it in found if it}


def _difference(old: str, new: str) -> str:
    """Of two layouts, only the members that differ."""
    one, other = _LAYOUT.fullmatch(old), _LAYOUT.fullmatch(new)
    parts = []
    if one and other:
        before, after = _members(one["body"]), _members(other["body"])
        kept = [it for it in before if it in after]
        order = zip(kept, (it for it in after if it in before), strict=True)
        moved = [it for it, now in order if it != now or before[it] != after[it]]
        changes = {
            "loses": [it for it in before if it not in after],
            "gains": [it for it in after if it not in before],
            "moves": [it.partition(": ")[0].split()[-1] for it in moved],
        }
        parts = [f"{verb} {_some(members)}" for verb, members in changes.items() if members]
        if one["head"] != other["head"]:
            parts.append(f"is declared `{other['head']}` instead of `{one['head']}`")
        if one["size"] and other["size"] and one["size"] != other["size"]:
            parts.append(f"goes from {one['size']} to {other['size']} bytes")
    if not parts:
        return f"was `{old[:_LONGEST_DESCRIPTION]}` and is `{new[:_LONGEST_DESCRIPTION]}`"
    return ", and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _some(members: list[str]) -> str:
    shown = ", ".join(f"`{it[:_LONGEST_DESCRIPTION]}`" for it in members[:_MOST_MEMBERS])
    shown = shown.replace("`..`", "private fields")
    return shown + f" and {len(members) - _MOST_MEMBERS} more" * (len(members) > _MOST_MEMBERS)


def compare_interfaces(context: Context, old: Interface, new: Interface) -> None:
    add = context.signals.add
    for name in sorted({*old, *new}):
        before, after = old.get(name, {}), new.get(name, {})
        lost, gained = (
            [it for it in before if it not in after],
            [it for it in after if it not in before],
        )
        if lost and gained:
            message = f"`{name}` {_difference(lost[0], gained[0])}"
            add("public-api", *after[gained[0]], message, old=lost[0], new=gained[0])
        elif lost:
            add("public-api", before[lost[0]][0], 0, f"`{name}` is removed", old=lost[0])
        elif gained:
            add("new-api", *after[gained[0]], f"`{name}` is new", new=gained[0])
