"""Functions, strings and cross-references from radare2, for code that cannot be lifted."""

import json
import os
import shutil
import subprocess
from typing import Any, Final, NamedTuple

from fold.frontends.binary.image import BadBinary

_COMMANDS: Final = "aaa; ?e; aflj; ?e; izj; ?e; axj"
_IMPORT_PREFIXES: Final = ("sym.imp.", "imp.", "reloc.", "sym.__plt_")
_NEAR: Final = 64  # bytes between loading a string and passing it


class Reference(NamedTuple):
    function: int
    address: int
    callee: str
    text: bytes | None  # the string that was loaded just before the call


class Survey(NamedTuple):
    functions: dict[int, str]
    strings: dict[int, str]
    calls: list[Reference]  # of imports


def find_radare() -> str | None:
    return shutil.which("radare2") or shutil.which("r2")


def survey(program: str, path: str, seconds: float) -> Survey:
    """Without its debugger or user scripts; an absolute path is never taken for a URI or a flag."""
    command = [program, "-q", "-NN", "-e", "scr.color=0", "-c", _COMMANDS, os.path.abspath(path)]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=True
        )
        lines = done.stdout.decode(errors="replace").splitlines()
        return _read(*[json.loads(line) for line in lines if line.startswith("[")])
    except subprocess.TimeoutExpired as error:
        raise BadBinary(f"radare2 did not finish in {seconds:g} seconds") from error
    except (OSError, subprocess.CalledProcessError) as error:
        raise BadBinary("radare2 failed on it") from error
    except (ValueError, TypeError, KeyError) as error:
        raise BadBinary("radare2's output could not be read") from error


def _start(function: Any) -> int:
    return int(function["offset"] if "offset" in function else function["addr"])


def _read(functions: list[Any], strings: list[Any], references: list[Any]) -> Survey:
    names = {_start(function): function["name"] for function in functions}
    texts = {string["vaddr"]: string["string"] for string in strings}
    loads = {r["from"]: texts[r["addr"]] for r in references if r["addr"] in texts}
    calls = []
    for reference in references:
        name, address = (
            names.get(reference["addr"]) or reference.get("refname", ""),
            reference["from"],
        )
        prefix = next((p for p in _IMPORT_PREFIXES if name.startswith(p)), "")
        owner = max((start for start in names if start <= address), default=address)
        is_call = reference["type"] in ("CALL", "CODE")
        if prefix and is_call and not names.get(owner, "").startswith(_IMPORT_PREFIXES):
            near = [
                loads[at] for at in range(max(address - _NEAR, owner), address + 1) if at in loads
            ]
            text = near[-1].encode() if near else None
            calls.append(Reference(owner, address, name.removeprefix(prefix), text))
    own = {
        a: n.removeprefix("sym.") for a, n in names.items() if not n.startswith(_IMPORT_PREFIXES)
    }
    return Survey(own, texts, calls)
