"""Runs an x86-64 program on one input, and says whether and where it fails.

    python3 tracer.py INPUT.json [--quiet]

The program is killed before it can start another, so a command that it builds is never run.
"""

import ctypes
import json
import os
import signal
import struct
import sys
import tempfile
from typing import Any

assert sys.platform == "linux"  # it needs ptrace; type checkers for other systems stop here

_TRACE_ME, _PEEK, _POKE, _CONTINUE, _STEP, _GET_REGISTERS, _SET_REGISTERS = 0, 1, 4, 7, 9, 12, 13
_SET_OPTIONS, _GET_SIGNAL = 0x4200, 0x4202
_STOP_AT_NEW_PROCESSES = 0x2 | 0x4 | 0x10 | 0x100000  # fork, vfork, exec; and kill them with us
_RCX, _RDX, _RSI, _RDI, _RIP, _RSP = 11, 12, 13, 14, 16, 19
_NULL_PAGES = 1 << 16
_MARKERS = (b";F0LD", b"%F0LD", b"../F0LD")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.restype = ctypes.c_long
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


class Program:
    def __init__(self, run: dict[str, Any], errors: int) -> None:
        stdin = os.memfd_create("input")
        os.pwrite(stdin, bytes.fromhex(run["stdin"]), 0)
        arguments = [b"program", *map(bytes.fromhex, run["arguments"])]
        names = {os.fsencode(k): bytes.fromhex(v) for k, v in run["environment"].items()}
        self.pid = os.fork()
        if self.pid == 0:
            os.dup2(stdin, 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.dup2(errors, 2)
            try:
                if _libc.ptrace(_TRACE_ME, 0, None, None) == 0:
                    os.execve(run["binary"], arguments, names)
            finally:
                os._exit(127)
        if not os.WIFSTOPPED(os.waitpid(self.pid, 0)[1]):
            sys.exit("it is not a program that starts here, or tracing is forbidden")
        _libc.ptrace(_SET_OPTIONS, self.pid, None, _STOP_AT_NEW_PROCESSES)
        with open(f"/proc/{self.pid}/auxv", "rb") as vector, open(run["binary"], "rb") as file:
            start = dict(struct.iter_unpack("QQ", vector.read()))[9]
            self.shift: int = start - struct.unpack_from("<Q", file.read(32), 24)[0]

    def word(self, address: int) -> int:
        return int(_libc.ptrace(_PEEK, self.pid, address, None)) % (1 << 64)

    def swap_byte(self, address: int, byte: int) -> int:
        old = self.word(address)
        _libc.ptrace(_POKE, self.pid, address, old & ~0xFF | byte)
        return old & 0xFF

    def text(self, address: int) -> bytes:
        data = b"".join(struct.pack("<Q", self.word(address + at)) for at in range(0, 1024, 8))
        return data.partition(b"\0")[0]

    def registers(self) -> Any:
        values = (ctypes.c_ulong * 27)()
        _libc.ptrace(_GET_REGISTERS, self.pid, None, values)
        return values

    def resume(self, how: int, pending: int = 0) -> int:
        """The signal that stops it next; 0 if it ends, or starts another program."""
        _libc.ptrace(how, self.pid, None, pending)
        status = os.waitpid(self.pid, 0)[1]
        return os.WSTOPSIG(status) if os.WIFSTOPPED(status) and not status >> 16 else 0

    def fault_address(self) -> int | None:
        details = ctypes.create_string_buffer(128)
        _libc.ptrace(_GET_SIGNAL, self.pid, None, details)
        code, address = struct.unpack_from("8xi4xQ", details)
        return None if code == 0x80 else address  # the kernel gives none for a malformed one


def _name(program: Program, stop: int, errors: int) -> str:
    if stop == signal.SIGFPE:
        return "division by zero"
    if stop == signal.SIGABRT:
        return "double-free" if b"double free" in os.pread(errors, 1 << 16, 0) else "abort"
    address = program.fault_address()
    is_null = address is not None and address < _NULL_PAGES
    return "null dereference" if is_null else "access to unmapped memory"


def watch(program: Program, run: dict[str, Any], errors: int) -> tuple[str, bool]:
    """The fault, and whether it is at the target or inside the call that the target makes."""
    target = run["address"] + program.shift
    original = program.swap_byte(target, 0xCC)
    call: tuple[int, int] | None = None  # where the return address lies, and what it is
    stop = program.resume(_CONTINUE)
    while stop:
        registers = program.registers()
        if stop in (signal.SIGFPE, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT):
            is_inside = call and registers[_RSP] <= call[0] and program.word(call[0]) == call[1]
            return _name(program, stop, errors), bool(registers[_RIP] == target or is_inside)
        if stop != signal.SIGTRAP or registers[_RIP] != target + 1:
            stop = program.resume(_CONTINUE, stop)
            continue
        if run["hazard"] == "taint-sink":
            sink = program.text(registers[(_RDI, _RSI, _RDX, _RCX)[run["argument"]]])
            if any(marker in sink for marker in _MARKERS):
                return "injection", True
        registers[_RIP] = target
        _libc.ptrace(_SET_REGISTERS, program.pid, None, registers)
        program.swap_byte(target, original)
        stop = program.resume(_STEP)
        if stop == signal.SIGTRAP:
            top = program.registers()[_RSP]
            is_call = top == registers[_RSP] - 8 and 0 < program.word(top) - target < 16
            call = (top, program.word(top)) if is_call else None
            program.swap_byte(target, 0xCC)
            stop = program.resume(_CONTINUE)
    return "", False


def main() -> int:
    with open(sys.argv[1]) as file:
        run = json.load(file)
    with tempfile.TemporaryFile() as errors:
        program = Program(run, errors.fileno())
        fault, is_at_target = watch(program, run, errors.fileno())
    if "--quiet" in sys.argv:
        print(json.dumps({"fault": fault, "is_at_target": is_at_target}))
    else:
        print(
            f"{fault} {'at' if is_at_target else 'not at'} {run['address']:#x}"
            if fault
            else "no fault"
        )
    return int(bool(fault))


if __name__ == "__main__":
    sys.exit(main())
