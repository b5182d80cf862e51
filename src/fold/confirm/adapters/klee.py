"""KLEE: executes the harness on a symbolic input, and writes one input for each path."""

import functools
import re
import shutil
import struct
import subprocess
from pathlib import Path
from typing import Final

from fold.confirm.build import Compiler, Flavour, wrapped_functions
from fold.confirm.model import Unsupported
from fold.confirm.sandbox import MEMORY_MIB
from fold.confirm.seeds import head_size
from fold.confirm.trial import Trial

_AS_TEXT: Final = ("-S", "-emit-llvm", "-Xclang", "-disable-O0-optnone")
# See fold_world.h and fold_passing.h.
_UNWRAPPED: Final = frozenset({"printf", "fprintf", "sprintf", "snprintf", "__assert_fail"})
_NOT_FAULTS: Final = frozenset({"solver", "user", "exec", "external"})
_STREAM: Final = 32  # bytes
_GRACE_SECONDS: Final = 20
_MOST_REPLAYS: Final = 100


@functools.cache
def _llvm_version() -> str:
    """KLEE reads only the bitcode of the LLVM that it was built with."""
    output = subprocess.run(["klee", "--version"], capture_output=True, text=True).stdout
    found = re.search(r"LLVM version (\d+)", output)
    return found[1] if found else ""


def check() -> None:
    if not shutil.which("klee"):
        raise Unsupported(
            "KLEE is not installed; build it as klee-se.org says, and put `klee` on PATH"
        )
    version = _llvm_version()
    if not (shutil.which(f"clang-{version}") and shutil.which(f"llvm-link-{version}")):
        raise Unsupported(
            f"this KLEE needs `clang-{version}` and `llvm-link-{version}`; install them"
        )


def read_ktest(data: bytes) -> dict[str, bytes]:
    """The objects of a test, by name."""
    position = len(b"KTEST")

    def number() -> int:
        nonlocal position
        position += 4
        return int(struct.unpack_from(">I", data, position - 4)[0])

    def block() -> bytes:
        nonlocal position
        size = number()
        position += size
        return bytes(struct.unpack_from(f"{size}s", data, position - size)[0])

    if not data.startswith((b"KTEST", b"BOUT\n")):
        raise Unsupported("KLEE wrote a test that cannot be read")
    try:
        version = number()
        for _ in range(number()):
            block()
        position += 8 * (version >= 2)
        return dict((block().decode(errors="replace"), block()) for _ in range(number()))  # noqa: C402
    except struct.error as error:
        raise Unsupported("KLEE wrote a test that cannot be read") from error


def _bitcode(trial: Trial) -> Path:
    """KLEE links nothing itself, so the calls are given their wrappers by name."""
    version, plan = _llvm_version(), trial.plan
    size = head_size(plan.slots) + _STREAM
    flavour = Flavour(
        Compiler(f"clang-{version}", f"clang++-{version}"),
        checks=_AS_TEXT + ("-ftrapv",) * (trial.task.hazard == "overflow"),
        driver=(*_AS_TEXT, "-DFOLD_PLAIN", f"-DFOLD_KLEE={size}"),
    )
    runtime, *others = trial.builder.objects(trial.task, trial.folder, flavour)
    names = {name: f"__wrap_{name}" for name in wrapped_functions() if name not in _UNWRAPPED}
    modules = [runtime]
    for number, path in enumerate(others):
        text = Path(path).read_text(errors="surrogateescape")
        own = set(re.findall(r"^define .*?@([\w.]+)\(", text, re.MULTILINE))
        renamed = {name: new for name, new in names.items() if name not in own}
        renamed["main"] = f"fold_main_{number}"
        text = re.sub(r"@([\w.]+)", lambda found: f"@{renamed.get(found[1], found[1])}", text)  # noqa: B023
        modules.append(str(trial.scratch / f"{number}.ll"))
        Path(modules[-1]).write_text(text, errors="surrogateescape")
    linked = trial.scratch / "harness.bc"
    done = trial.sandbox.run([f"llvm-link-{version}", *modules, "-o", linked], 120)
    if done.status:
        raise Unsupported(f"the harness does not link: {done.last_words}")
    return linked


def search(trial: Trial) -> None:
    trial.attempt(trial.seeds()[0])
    bitcode, output = _bitcode(trial), trial.scratch / "klee"
    trial.restart_clock()
    seconds = max(round(trial.seconds_left), 1)
    command = [
        "klee",
        f"--output-dir={output}",
        f"--max-time={seconds}s",
        f"--max-memory={MEMORY_MIB}",
    ]
    command += ["--only-output-states-covering-new", "--external-calls=all", "--libc=klee"]
    # Its deterministic allocator reserves more addresses than the sandbox's limit allows.
    done = trial.sandbox.run([*command, bitcode], seconds + _GRACE_SECONDS, is_sanitized=True)
    if not (output / "run.istats").exists():
        raise Unsupported(f"KLEE does not run: {done.last_words}")
    faulty = {
        error.name.split(".")[0]
        for error in output.glob("*.err")
        if error.name.split(".")[1] not in _NOT_FAULTS
    }
    tests = sorted(output.glob("*.ktest"), key=lambda test: (test.stem not in faulty, test.name))
    trial.restart_clock()
    trial.propose(
        [read_ktest(test.read_bytes()).get("input", b"") for test in tests[:_MOST_REPLAYS]]
    )
