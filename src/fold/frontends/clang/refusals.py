"""Finds the flags that Clang refuses, by trying them on an empty file. The others all stay."""

import functools
import re
from collections.abc import Callable
from typing import Final, NamedTuple

from msgspec.structs import replace

from fold.frontends.clang.toolchain import target_of
from fold.model.finding import CompileUnit

# These name files and macros. What is wrong with one shows as an error of the unit.
_NEVER_REFUSED: Final = re.compile(r"-[IDUFxiW]|--sysroot")
_OF_LAYOUT: Final = re.compile(
    r"-std=|-m(?:abi|\d\d$|x32|int8|short|large|.*double|.*endian|.*struct|.*bitfields)|-E[BL]"
    r"|-f(?:sso-struct|pack-struct|plan9)"
)
_OF_ANOTHER_MACHINE: Final = re.compile(r"-m(?:cpu|mcu|fpu|float-abi)=|-march=(?:arm|rv|mips)")
_FORCED: Final = ("-Xclang", "-include")
_UNFINISHED: Final = (("-Xclang",), ("-mllvm",), _FORCED)

Option = tuple[str, ...]  # a flag, with its value if that is a word of its own
Trial = Callable[[list[str], bool], bool]  # whether Clang accepts the flags, for C++ or for C


class UnknownTargetError(Exception):
    """With another target's sizes, the findings would be false."""


class Usable(NamedTuple):
    source: CompileUnit
    problems: list[str]  # of the refused flags that change types or the language
    ignored: list[str]  # the other refused flags


def sort_out(source: CompileUnit, is_cxx: bool, trial: Trial) -> Usable:
    options, target = _options(source.arguments), target_of(source.arguments)
    doubtful = tuple(it for it in options if not _NEVER_REFUSED.match(it[0]))
    refused = _refused(doubtful, target, is_cxx, trial) if doubtful else ()
    kept = tuple(word for option in options if option not in refused for word in option)
    usable = Usable(replace(source, arguments=kept), [], [])
    for flag in map(" ".join, refused):
        if _OF_LAYOUT.match(flag):
            usable.problems.append(f"Clang does not know {flag}")
        elif _OF_ANOTHER_MACHINE.match(flag) and not target:
            remedy = "name the target, as in `-- --target=arm-none-eabi`"
            usable.problems.append(f"Clang does not know {flag} for this machine; {remedy}")
        else:
            usable.ignored.append(flag)
    return usable


def _options(flags: tuple[str, ...]) -> list[Option]:
    options: list[Option] = []
    for flag in flags:
        if options and (options[-1] in _UNFINISHED or not flag.startswith("-")):
            options[-1] += (flag,)
        else:
            options.append((flag,))
    return options


@functools.cache
def _refused(
    options: tuple[Option, ...], target: str, is_cxx: bool, trial: Trial
) -> tuple[Option, ...]:
    def are_accepted(tried: list[Option]) -> bool:
        return trial([word for option in tried for word in option], is_cxx)

    left = [it for it in options if not target_of(it) and it[:2] != _FORCED]
    accepted: list[Option] = [(f"--target={target}",)] if target else []
    if are_accepted(accepted + left):
        return ()
    if target and not are_accepted(accepted):
        raise UnknownTargetError(
            f"Clang does not know the target `{target}`; name one with the same sizes and byte "
            "order, as in `-- --target=arm-none-eabi`"
        )
    # One may need another that follows it, as `-mabi=ilp32` needs `-march=rv32i`.
    count = -1
    while count < len(accepted):
        count = len(accepted)
        for option in list(left):
            if are_accepted([*accepted, option]):
                accepted.append(option)
                left.remove(option)
    return tuple(left)
