"""The strings that functions hold, and what they show of the files that the code expects."""

import re
from collections.abc import Iterable
from typing import Final

from fold.hunt.vocabulary import says
from fold.ir import instructions as ir
from fold.ir.program import Program, symbols_among
from fold.model.text import words

_SUFFIX: Final = re.compile(r"(\.?)([a-z0-9]{1,8})")
_OF_SUFFIXES: Final = words("ext extension suffix")
_MOST_SUFFIXES: Final = 24


def strings_in(program: Program, symbol: str) -> list[bytes]:
    """Its own, and those of the variables that it names."""
    constants = list(program.functions[symbol].body.constants)
    found: list[bytes] = []
    for variable in filter(None, map(program.globals.get, symbols_among(constants))):
        constants += [value for _, _, value in variable.cells]
        found += [text.rstrip(b"\0") for _, text in variable.texts]
    return [it.data[:-1] for it in constants if type(it) is ir.StringAddress] + found


def texts_in(program: Program, symbols: Iterable[str]) -> list[str]:
    return [it.decode("latin-1") for symbol in symbols for it in strings_in(program, symbol)]


def suffixes_in(program: Program, symbols: Iterable[str]) -> list[str]:
    """Those that the functions may look for in a file's name. Some have cut the dot off first."""
    found = []
    for symbol in symbols:
        head = program.heads[symbol]
        cuts = "strrchr" in symbols_among(head.body.constants) or says(head.name, _OF_SUFFIXES)
        matches = filter(None, map(_SUFFIX.fullmatch, texts_in(program, [symbol])))
        found += [f".{it[2]}" for it in matches if (it[1] or cuts) and not it[2].isdigit()]
    return list(dict.fromkeys(found))[:_MOST_SUFFIXES]
