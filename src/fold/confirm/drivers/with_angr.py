"""Proposes inputs that reach an instruction with its fault: with_angr.py QUESTION ANSWERS."""

import importlib
import json
import logging
import sys
import time
from collections.abc import Iterator
from typing import Any

_ARGUMENT_SIZE, _INPUT_SIZE, _MOST_ARGUMENTS = 12, 48, 3
_MOST_PROPOSALS = 4
_MARKERS = (b";F0LD", b"%F0LD", b"../F0LD")


def _faults(project: Any, state: Any, question: dict[str, Any]) -> Iterator[list[Any]]:
    """Sets of conditions, any of which makes the instruction at hand fail."""
    hazard = question["hazard"]
    instruction = project.factory.block(state.addr, num_inst=1).capstone.insns[0].insn
    arguments = [state.regs.rdi, state.regs.rsi, state.regs.rdx, state.regs.rcx]

    def register(number: int) -> Any:
        return getattr(state.regs, instruction.reg_name(number)) if number else 0

    def address_of(memory: Any) -> Any:
        return (
            importlib.import_module("claripy").BVV(memory.disp, 64)
            + register(memory.base)
            + register(memory.index) * memory.scale
        )

    addresses = [address_of(part.mem) for part in instruction.operands if part.type == 3]
    if instruction.mnemonic == "call":
        addresses = arguments[:2]
    if hazard == "div-by-zero" and "div" in instruction.mnemonic:
        divisor = instruction.operands[-1]
        loaded = state.layers.load(addresses[0], divisor.size) if addresses else None
        yield [(register(divisor.reg) if loaded is None else loaded) == 0]
    elif hazard == "null-deref":
        yield from ([address < 4096] for address in addresses)
    elif hazard == "oob":
        for address in addresses:
            lowest, highest = state.solver.min(address), state.solver.max(address)
            yield from ([address == end] for end in (highest, lowest))
    elif hazard == "taint-sink":
        text = arguments[question["argument"]]
        for marker in _MARKERS:
            for at in range(_INPUT_SIZE):
                before = [state.layers.load(text + index, 1) != 0 for index in range(at)]
                found = [*before, state.layers.load(text + at, len(marker)) == marker]
                if state.satisfiable(extra_constraints=found):
                    yield found
                    break
    else:
        yield []


def main() -> None:
    logging.disable(logging.CRITICAL)
    angr, claripy = map(importlib.import_module, ("angr", "claripy"))
    with open(sys.argv[1]) as file:
        question = json.load(file)
    project = angr.Project(question["binary"], auto_load_libs=False)
    image = project.loader.main_object
    target = question["address"] - image.linked_base + image.mapped_base
    arguments = [claripy.BVS("argument", 8 * _ARGUMENT_SIZE) for _ in range(_MOST_ARGUMENTS)]
    stdin, variable = (
        claripy.BVS("stdin", 8 * _INPUT_SIZE),
        claripy.BVS("value", 8 * _ARGUMENT_SIZE),
    )

    def getenv(procedure: Any, name: Any) -> Any:
        state = procedure.state
        state.globals["names"] = (*state.globals.get("names", ()), state.mem[name].string.concrete)
        block = state.heap.allocate(_ARGUMENT_SIZE + 1)
        state.layers.store(block, claripy.Concat(variable, claripy.BVV(0, 8)))
        return block

    if project.loader.find_symbol("getenv"):
        project.hook_symbol(
            "getenv", type("getenv", (angr.SimProcedure,), {"run": getenv})(), replace=True
        )
    starts = []
    for count in range(_MOST_ARGUMENTS + 1):
        stream = angr.SimFileStream(name="stdin", content=stdin, has_end=True)
        starts.append(
            project.factory.entry_state(args=["program", *arguments[:count]], stdin=stream)
        )
        starts[-1].globals["count"] = count
    manager = project.factory.simulation_manager(starts)
    deadline, proposals = time.monotonic() + question["seconds"], 0
    with open(sys.argv[2], "a", buffering=1) as answers:
        while manager.active and proposals < _MOST_PROPOSALS and time.monotonic() < deadline:
            manager.explore(find=target, until=lambda _: time.monotonic() > deadline)
            for found in manager.found:
                for conditions in _faults(project, found, question):
                    state = found.copy()
                    state.add_constraints(*conditions)
                    if state.satisfiable():
                        proposals += 1
                        print(json.dumps(_inputs(state, arguments, stdin, variable)), file=answers)
            # A later turn of a loop may be the one that fails.
            later = [
                after for found in manager.found for after in found.step(num_inst=1).flat_successors
            ]
            manager.drop(stash="found")
            manager.active.extend(later)


def _inputs(state: Any, arguments: list[Any], stdin: Any, variable: Any) -> dict[str, Any]:
    def solved(value: Any) -> bytes:
        data: bytes = state.solver.eval(value, cast_to=bytes)
        state.add_constraints(value == data)
        return data

    strings = [solved(value).partition(b"\0")[0].hex() for value in (variable, *arguments)]
    return {
        "arguments": strings[1 : 1 + state.globals["count"]],
        "stdin": solved(stdin).hex(),
        "environment": {name.decode(): strings[0] for name in state.globals.get("names", ())},
    }


if __name__ == "__main__":
    main()
