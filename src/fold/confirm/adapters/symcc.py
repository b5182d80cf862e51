"""SymCC: runs the harness on one input, and solves for inputs that take its other branches."""

import shutil
from collections import deque
from typing import Final

from fold.confirm.build import Compiler, Flavour
from fold.confirm.model import Unsupported
from fold.confirm.seeds import head_size
from fold.confirm.trial import Trial

_COMPILER: Final = Compiler("symcc", "sym++", True, (("SYMCC_REGULAR_LIBCXX", "1"),))
# SymCC renames these calls to its own versions, which would pass the wrappers by.
_RENAMED: Final = ("malloc", "calloc", "fopen", "fopen64", "open")
_SECONDS_PER_RUN: Final = 5
_STREAM: Final = 32  # bytes; SymCC changes an input, but never lengthens it


def check() -> None:
    if not shutil.which(_COMPILER.c):
        raise Unsupported(
            "SymCC is not installed; build it with its QSYM backend from "
            "github.com/eurecom-s3/symcc, and put `symcc` and `sym++` on PATH"
        )


def search(trial: Trial) -> None:
    head = head_size(trial.plan.slots)
    seed = trial.seeds()[0]
    trial.attempt(seed)
    flavour = Flavour(
        _COMPILER,
        checks=(),
        coverage=("-ftrapv",) * (trial.task.hazard == "overflow"),
        driver=("-DFOLD_PLAIN", "-DFOLD_STANDALONE", f"-DFOLD_SYMCC={head}"),
        linking=tuple(f"-Wl,--defsym={name}_symbolized=__wrap_{name}" for name in _RENAMED),
    )
    program = trial.build(flavour).program
    trial.restart_clock()
    current, output = trial.scratch / "current", trial.scratch / "symcc"
    waiting = deque([seed.ljust(head + _STREAM, b"A"), *trial.seeds()[1:]])
    seen = set(waiting)
    environment = {"SYMCC_OUTPUT_DIR": str(output)}
    while waiting and trial.seconds_left > 0:
        current.write_bytes(waiting.popleft())
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir()
        command = ["/bin/sh", "-c", 'exec "$0" < "$1"', str(program), str(current)]
        done = trial.sandbox.run(command, _SECONDS_PER_RUN, environment, discards_stdout=True)
        if "This is SymCC" not in done.output:
            raise Unsupported(f"SymCC does not run: {done.last_words}")
        if "simple backend" in done.output:
            raise Unsupported("this SymCC writes no inputs; build it with its QSYM backend")
        found = dict.fromkeys(path.read_bytes() for path in sorted(output.iterdir()))
        fresh = [data for data in found if data not in seen]
        seen.update(fresh)
        waiting.extendleft(fresh)
        trial.ledger.count("runs")
        trial.propose(fresh)
