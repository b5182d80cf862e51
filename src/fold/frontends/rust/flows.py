"""Which functions bring input in, carry it on, or must not be given it."""

import re
from typing import Final

from fold.frontends.rust.site import Expansion, Site, rows
from fold.frontends.rust.types import (
    NUMBERS,
    Callee,
    head,
    is_sequence,
    is_slice,
    kind_of,
    parse_type,
    pointee,
    referent,
)
from fold.frontends.rust.values import Typed, Value
from fold.ir.rust import CELL, POINTER
from fold.model.text import words

_TEXT: Final = re.compile(
    r"\b(?:str|String|Path|PathBuf|OsStr|OsString|CStr|CString|u8|Args|ArgsOs|Vars|Lines|Bytes"
    r"|Arguments|Argument)\b"
)
_NETWORK: Final = re.compile(r"\b(?:TcpStream|UdpSocket|UnixStream|UnixDatagram)\b")
_STREAM: Final = re.compile(r"std::(?:io::Stdin|fs::File|process::ChildStdout)")
_READS: Final = words(
    "read read_exact read_line read_until read_to_string read_to_end recv recv_from peek"
)
_GIVES: Final = {
    **dict.fromkeys(("env::args", "env::args_os"), "arguments"),
    **dict.fromkeys(("env::var", "env::var_os", "env::vars"), "environment"),
    **dict.fromkeys(("fs::read", "fs::read_to_string"), "stream"),
}
# What these give is as long as the input likes, so it may be empty.
_KEEP_LENGTH: Final = words(
    "trim trim_end trim_start trim_matches trim_end_matches trim_start_matches next nth last "
    "collect from_utf8 from_utf8_lossy to_lowercase to_uppercase into_owned to_string_lossy"
)
_JOIN: Final = words(
    "push_str push extend extend_from_slice append insert_str insert join concat add add_assign "
    "write_fmt write_str write_all copy_from_slice clone_from_slice with_file_name chain new "
    "new_v1 new_v1_formatted format"
)
# These drop or change parts of a text, which is how programs clean one.
_CLEAN: Final = words(
    "replace replacen filter filter_map retain take_while file_name file_stem extension "
    "escape_default escape_debug enumerate zip char_indices"
)
_PATH_SINKS: Final = words(
    "File::open File::create File::create_new fs::read fs::read_to_string fs::write "
    "fs::remove_file fs::remove_dir fs::remove_dir_all fs::create_dir fs::create_dir_all "
    "fs::read_dir fs::copy fs::rename fs::hard_link OpenOptions::open"
)
_SQL_LIBRARY: Final = re.compile(
    r"(?i)sql|postgres|diesel|duckdb|oracle|\b(?:connection|transaction)::"
)
_SQL_SINKS: Final = words(
    "execute execute_batch batch_execute prepare prepare_cached query query_row query_one exec "
    "query_opt query_as query_scalar query_drop query_map query_first simple_query sql_query "
    "raw_sql"
)
_TOOL_VARIABLES: Final = words(
    "EDITOR VISUAL PAGER BROWSER SHELL COMSPEC CC CXX AR AS LD MAKE CMAKE PKG_CONFIG PYTHON CARGO",
    "RUSTC RUSTC_WRAPPER RUSTDOC RUSTFMT",
)
_C_SINKS: Final = {"system": ("command", 0), "popen": ("command", 0), "sqlite3_exec": ("sql", 1)}


def source_of(callee: Callee) -> str:
    """The model, if the call brings input in."""
    if callee.key in _GIVES:
        return f"gives {_GIVES[callee.key]}"
    is_iterator = callee.method in ("lines", "bytes", "split") or callee.key == "io::read_to_string"
    if callee.method not in _READS and not is_iterator:
        return ""
    stream = callee.self_type or "".join(callee.generics)
    kind = "network" if _NETWORK.search(stream) else "stream" if _STREAM.search(stream) else ""
    return kind and f"{'gives' if is_iterator else 'reads'} {kind}"


def is_sink(callee: Callee) -> bool:
    return (
        callee.key in _PATH_SINKS
        or callee.key.startswith("Command::")
        or callee.method in _C_SINKS
        or _is_sql(callee)
    )


def _is_sql(callee: Callee) -> bool:
    return callee.method in _SQL_SINKS and bool(_SQL_LIBRARY.search(callee.path + callee.self_type))


def _text(site: Site, index: int) -> Typed:
    view = site.view(index)
    if view is None:
        return site.typed(index)
    name = site.code.name_of(value) if isinstance(value := site.value(index), int) else ""
    return site.values.named(site.values.whole(view), name), POINTER


def announce_sinks(site: Site, is_own: bool) -> None:
    callee, count = site.callee, len(site.operands)
    found: list[tuple[str, int]] = list(site.values.crate.declared_sinks.get(callee.path, ()))
    if callee.key in _PATH_SINKS:
        indexes = (0, 1) if callee.method in ("copy", "rename", "hard_link") else (0,)
        found += [("path", index + (callee.key == "OpenOptions::open")) for index in indexes]
    elif callee.method in _C_SINKS and not is_own:
        found.append(_C_SINKS[callee.method])
    elif _is_sql(callee):
        texts = [i for i in range(count) if head(referent(site.types[i])) in ("str", "String")]
        found += [("sql", index) for index in texts[:1]]
    for kind, index in found:
        if index < count:
            name = callee.key or "::".join(callee.path.split("::")[-2:])
            site.values.model(f"sink {kind}", "", _text(site, index), name=name)


def _names_a_tool(site: Site) -> Value | None:
    """These variables are how users choose a program, so running it is their purpose."""
    is_tool = site.operands[0].constant.strip('"') in _TOOL_VARIABLES
    return site.values.any(POINTER) if is_tool else None


def _new_command(site: Site) -> Value:
    return site.values.model("command", POINTER, _text(site, 0), name="Command::new")


def _command_arguments(site: Site) -> Value:
    values, listed = site.values, parse_type(referent(site.types[1]))
    arguments = [_text(site, 1)] if site.name == "arg" else []
    view = site.view(1) if site.name == "args" and is_sequence(listed.first) else None
    if view is not None:
        count = listed.arguments[-1]
        for index in range(min(int(count), 4) if count.isdigit() else 2):
            element = site.code.load(POINTER, values.data(view), index * CELL)
            arguments.append(
                (values.whole(values.as_view(element, listed.first) or element), POINTER)
            )
    for argument in arguments:
        values.model("command argument", "", site.typed(0), argument, name=f"Command::{site.name}")
    return site[0]


def _confines(site: Site) -> None:
    if site.callee.key.startswith("Arguments"):
        if len(site.operands) > 1:
            template = site.values.view(site.code.load(POINTER, site[0]), site.nothing)
            folder = site.values.whole(template), POINTER
            site.values.model("confines", "", folder, site.typed(1), name="format")
    else:
        site.model("confines", "", _text(site, 0), site.typed(1))


def _format_argument(site: Site) -> Value:
    """Formatting checks nothing, and a number that is printed is no text of the input's."""
    return (
        site[0]
        if carries_text(site.types[0]) and referent(site.types[0]) not in NUMBERS
        else site.nothing
    )


def _plain_format(site: Site) -> Value:
    _confines(site)
    return site[1] if len(site.operands) > 1 else site.nothing


def carries_text(kind: str) -> bool:
    return bool(_TEXT.search(kind)) or "std::str::" in kind


def access_of(kind: str) -> str:
    if kind_of(kind) != POINTER:
        return "-"
    if not kind.startswith("&mut "):
        is_shared = not kind or kind.startswith(("&", "*const "))
        return "r" if is_shared else "w"
    if is_slice(pointee(kind)):
        return "b" if carries_text(kind) else "w"
    return "t" if carries_text(kind) and pointee(kind) not in NUMBERS else "w"


def model_of(site: Site, access: str) -> str:
    """For a function of `std` that has no row of its own."""
    callee, receiver = site.callee, site.types[0] if site.types else ""
    is_standard = callee.path.startswith("std::") and not site.values.crate.runs_user_code(callee)
    if not is_standard or not site.operands or callee.method in _CLEAN:
        return "unknown"
    gives_text = carries_text(site.result) and site.result not in NUMBERS
    if callee.method in _JOIN and (gives_text or access[0] in "tb"):
        return "joins"
    if not carries_text(receiver):
        return "unknown"
    if not gives_text:
        return "advances" if access[0] == "t" else "unknown"
    if callee.method == "collect" and re.match(
        r"std::(?:env::Args|str::R?SplitN?<)|std::iter::Map<std::str::Split<", receiver
    ):
        return "derives some"
    return "derives" if callee.method in _KEEP_LENGTH else "derives unknown"


EXPANSIONS: Final[dict[str, Expansion]] = rows(
    {
        "env::var|var_os": _names_a_tool,
        "Command::new": _new_command,
        "Command::arg|args": _command_arguments,
        "Command::env|current_dir|stdin|stdout|stderr": lambda site: site[0],
        "Path::join PathBuf::push": _confines,
        "Argument::new_display|new_debug|new_lower_hex|new_upper_hex|new_pointer": _format_argument,
        "Arguments::new|new_v1|new_v1_formatted|new_const|from_str": _plain_format,
        "io::_print|_eprint": lambda site: site.nothing,
    }
)
