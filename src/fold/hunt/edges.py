"""Numbers the edges alike in all executables of a hunt, so that they can be compared."""

import re
import struct
from collections import Counter
from pathlib import Path
from typing import final

from fold.confirm.objects import BUILD_SECONDS
from fold.confirm.sandbox import Sandbox
from fold.confirm.symbols import functions_by_address
from fold.hunt.faults import bare
from fold.hunt.toolchain import RENAMED_MAIN

# A set of edges is an integer with a byte for each, which is quick to make and to combine.
EdgeSet = int


@final
class Edges:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._numbers: dict[tuple[str, int], int] = {}  # by function, and by place within it

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers_in(self, executable: Path) -> list[int]:
        """For each of its counters, in their order. Those of a harness have -1."""
        table = executable.with_suffix(".pcs")
        command = "objcopy", "-O", "binary", "--only-section=__sancov_pcs", executable, table
        self._sandbox.run(command, BUILD_SECONDS)
        names, numbers = functions_by_address(str(executable)), []
        function, place = "", 0
        for address, is_start in struct.iter_unpack("PP", table.read_bytes()):
            function, place = (names.get(address, ""), 0) if is_start else (function, place + 1)
            is_ours = function.startswith("fuzz_") and function != RENAMED_MAIN
            # Each program has a `main` of its own.
            key = function + executable.name * (function == RENAMED_MAIN), place
            known = self._numbers
            numbers.append(-1 if is_ours else known.setdefault(key, len(known)))
        return numbers

    def set_of(self, marks: bytes, numbers: list[int]) -> EdgeSet:
        """`marks` has a byte for each counter of the executable with those numbers."""
        members = bytearray(len(self) + 1)
        for mark in re.finditer(b"\xff", marks[: len(numbers)]):
            members[numbers[mark.start()]] = 1
        return int.from_bytes(members[:-1], "little")

    def unreached(self, reached: EdgeSet) -> list[str]:
        """The functions that have not run, the largest first."""
        members = reached.to_bytes(len(self), "little")
        sizes = Counter(function for function, _ in self._numbers)
        run = {bare(it) for it in sizes if members[self._numbers[it, 0]]}
        names = dict.fromkeys(bare(it) for it, _ in sizes.most_common())
        return [it for it in names if it not in run]
