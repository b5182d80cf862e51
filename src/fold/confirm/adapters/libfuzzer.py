"""Replays the solver's model, fuzzes from it, and flips the path's conditions on a plateau."""

import hashlib
import re
import time
from typing import Final

from fold.confirm.build import INSTALL_CLANG
from fold.confirm.model import Unsupported
from fold.confirm.seeds import file_seeds, flipped_seeds, head_size, nearby_seeds, worded_seeds
from fold.confirm.trial import LIBFUZZER_FLAGS, Trial, signature_of

_ROUND_SECONDS: Final = 2
_RUNS_PER_ROUND: Final = 100_000  # what the project itself leaks is never freed
_LONGEST_STREAM: Final = 4096
_GRACE_SECONDS: Final = 10


def check() -> None:
    """A compiler is all that it needs."""


def search(trial: Trial) -> None:
    seeds = trial.seeds()
    if not trial.can_fuzz:
        for seed in (*seeds, *flipped_seeds(trial.task, trial.words())):
            trial.attempt(seed)
        raise Unsupported(f"no seed fails as predicted, and GCC cannot fuzz; {INSTALL_CLANG}")
    trial.attempt(seeds[0])
    corpus = trial.scratch / "corpus"
    corpus.mkdir()

    def add(inputs: list[bytes]) -> int:
        for data in inputs:
            (corpus / _name(data)).write_bytes(data)
        return len(inputs)

    add(seeds + file_seeds(trial.task))
    has_stream = any(slot.kind == "stream" for slot in trial.plan.slots)
    longest = max(head_size(trial.plan.slots) + _LONGEST_STREAM * has_stream, *map(len, seeds))
    crash = trial.scratch / "crash.bin"
    judged: set[str] = set()
    best, last_gain, number = 0, time.monotonic(), 0
    is_whole = False
    while trial.seconds_left > 0:
        # Stand-ins come first: they cost no build, and need no state set up.
        if not is_whole and (trial.has_met_undefined or trial.is_half_over):
            is_whole = True
            if trial.link_unscanned():
                judged.clear()
                add(seeds)
        number += 1
        seconds = min(_ROUND_SECONDS, max(round(trial.seconds_left / (2 - is_whole)), 1))
        flags = [
            *(f"-seed={number}", f"-max_len={longest}", f"-max_total_time={seconds}"),
            *(f"-runs={_RUNS_PER_ROUND}", f"-exact_artifact_path={crash}", "-len_control=0"),
            *("-use_value_profile=1", "-close_fd_mask=3", "-print_final_stats=1"),
            "-entropic_scale_per_exec_time=1",
            f"-dict={trial.folder / trial.task.artifact('dictionary')}",
        ]
        command = [str(trial.built.program), *LIBFUZZER_FLAGS, *flags, str(corpus)]
        environment = trial.environment(symbolize=False) | {"FOLD_CRASH_FILE": str(crash)}
        done = trial.sandbox.run(command, seconds + _GRACE_SECONDS, environment, is_sanitized=True)
        output = done.output
        runs = re.findall(r"number_of_executed_units: (\d+)", output)
        trial.ledger.count("runs", int(runs[-1]) if runs else 0)
        if crash.exists():
            data, signature = crash.read_bytes(), signature_of(output)
            crash.unlink()
            (corpus / _name(data)).unlink(missing_ok=True)
            is_new = signature not in judged and "libFuzzer: " not in signature
            judged.add(signature)
            if is_new or number % 16 == 0:
                trial.attempt(data)
                trial.pass_from_now_on(data, output)
        elif not (runs or done.timed_out):  # slow seeds may take all of a round
            raise Unsupported(f"libFuzzer does not run: {' | '.join(output.splitlines()[-3:])}")
        covered = max(map(int, re.findall(r" cov: (\d+)", output)), default=0)
        if covered > best:
            best, last_gain = covered, time.monotonic()
        elif time.monotonic() - last_gain >= 1 and "flipped_seeds" not in trial.ledger.bounds:
            trial.ledger.count("flipped_seeds", add([*flipped_seeds(trial.task, trial.words())]))
            add(
                [*nearby_seeds(trial.task, trial.words()), *worded_seeds(trial.task, trial.words())]
            )


def _name(data: bytes) -> str:
    """As libFuzzer names its own."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()
