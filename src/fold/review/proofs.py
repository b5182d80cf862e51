"""Compares each changed C or C++ function with its old self, and finds its callers."""

from collections import defaultdict
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.engine.proofs.equivalence import (
    Different,
    Equal,
    Side,
    Unknown,
    Verdict,
    compare,
    sampled_difference,
)
from fold.ir import instructions as ir
from fold.ir.program import Program
from fold.ir.web import Definition
from fold.model.finding import Gap
from fold.pipeline.tasks.workers import Lost
from fold.review.context import Context
from fold.review.decay import add_callers
from fold.review.edits import Edit, EditedFile

_MOST_COMPARISONS: Final = 24
_MOST_VERSIONS: Final = 3  # of one function, as the instances of a template
_PROOF_SHARE: Final = 8  # a review does not wait as long for a proof as a scan would
_LARGEST_PROOF: Final = 250  # operations of a function, with those of the callees that are followed
_LARGEST_FOLLOWED: Final = 40  # of an unchanged callee that both versions call
_WATCHDOG_SECONDS: Final = 30
_SAYS_NOTHING: Final = "they may differ", "the solver gave up", "it is too large"
_RUN_UNCALLED: Final = frozenset({"constructor", "destructor", "__constructor__", "__destructor__"})


def _callees(program: Program, symbol: str) -> list[str]:
    constants = program.heads[symbol].body.constants
    found = (it.symbol for it in constants if type(it) is ir.FunctionAddress)
    return [it for it in found if it in program.heads and it != symbol]


def _size(program: Program, symbol: str) -> int:
    stored = program.heads[symbol].stored
    return stored.operations if stored else 0


def _followed(programs: tuple[Program, Program], symbols: tuple[str, str]) -> set[str]:
    """Any other callee is the same unknown to both versions, which spares the solver its body."""

    def is_unchanged(symbol: str) -> bool:
        old, new = (it.heads[symbol].stored if symbol in it.heads else None for it in programs)
        return old is not None and new is not None and old.digest == new.digest

    direct = [set(_callees(*side)) for side in zip(programs, symbols, strict=True)]
    found = set(symbols)
    for program, called in zip(programs, direct, strict=True):
        for callee in called:
            is_small = _size(program, callee) <= _LARGEST_FOLLOWED
            is_shared = callee in direct[0] and callee in direct[1] and is_unchanged(callee)
            pending = (
                [callee] if not is_shared or (is_small and not _callees(program, callee)) else []
            )
            while pending:
                found.add(symbol := pending.pop())
                pending += [
                    it
                    for it in _callees(program, symbol)
                    if it not in found
                    and not (
                        is_unchanged(it) and (it in direct[0] | direct[1] or _callees(program, it))
                    )
                ]
    return found


@final
class Prover:
    def __init__(
        self, context: Context, programs: tuple[Program, Program], folders: tuple[Path, Path]
    ) -> None:
        self._context = context
        self._programs = programs
        self._folders = folders

    def __call__(self, symbols: tuple[str, str]) -> Verdict:
        difference = sampled_difference(*map(Side, self._programs, symbols))
        if difference is not None:
            return difference
        followed, programs = _followed(self._programs, symbols), []
        for program in self._programs:
            kept = sorted(followed.intersection(program.heads))
            if sum(_size(program, symbol) for symbol in kept) > _LARGEST_PROOF:
                return Unknown("it is too large to try")
            programs.append(replace(program, functions={it: program.functions[it] for it in kept}))
        old, new = map(Side, programs, symbols)
        return compare(
            old, new, max(self._context.options.per_query_ms // _PROOF_SHARE, 1), replaces=True
        )

    def _symbols(self, side: int, definition: Definition) -> list[str]:
        outline = definition.outline
        path, name = str(self._folders[side] / outline.path), outline.name.rpartition("::")[2]
        return sorted(
            symbol
            for symbol, it in self._programs[side].heads.items()
            if it.path == path and name in it.name and outline.line - 3 <= it.line <= outline.line
        )

    def prove(self, files: list[EditedFile]) -> None:
        pairs: list[tuple[EditedFile, Edit, list[tuple[str, str]]]] = []
        callers = self._callers()
        for file, edit in [(it, edit) for it in files for edit in it.edits]:
            if edit.old and edit.new:
                old, new = self._symbols(0, edit.old), self._symbols(1, edit.new)
                add_callers(self._context, file, edit, (it for s in new for it in callers[s]))
                is_paired = len(old) == len(new) <= _MOST_VERSIONS
                pairs.append((file, edit, list(zip(old, new, strict=True)) if is_paired else []))
        for file, edit, _ in pairs[_MOST_COMPARISONS:]:
            reason = f"only {_MOST_COMPARISONS} functions are compared with their old selves"
            self._context.coverage.cut_short.append(
                Gap(file.change.path, reason, edit.name, "score")
            )
        del pairs[_MOST_COMPARISONS:]
        tasks = [task for _, _, versions in pairs for task in versions]
        options = replace(self._context.options, unit_timeout_seconds=_WATCHDOG_SECONDS)
        with self._context.run(options).pool(self) as pool:
            verdicts = {tasks[index]: verdict for index, verdict in pool.map(tasks)}
        for file, edit, versions in pairs:
            self._judge(file, edit, [verdicts[task] for task in versions])
        for file in files:
            # A private helper that comes or goes matters only through the functions that call it.
            helpers_only = all(
                not (it.old and it.new)
                and not it.latest.is_exported
                and _RUN_UNCALLED.isdisjoint(it.latest.mentions)
                for it in file.edits
            )
            if helpers_only and not file.has_other_changes and any(it[0] is file for it in pairs):
                file.edits = []

    def _callers(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        prefix = f"{self._folders[1]}/"
        for symbol, function in self._programs[1].heads.items():
            for value in function.body.constants:
                if type(value) is ir.FunctionAddress and value.symbol != symbol:
                    found[value.symbol].append((function.path.removeprefix(prefix), function.name))
        return found

    def _judge(self, file: EditedFile, edit: Edit, verdicts: list[Verdict | Lost]) -> None:
        add, path = self._context.signals.add, file.change.path
        different = next((it for it in verdicts if isinstance(it, Different)), None)
        reasons = [it.reason for it in verdicts if isinstance(it, Unknown | Lost)]
        if any("#if" in side.mentions for side in edit if side):
            reasons.append("some of it is compiled only in other configurations")
        if different is not None:
            given = ", ".join(f"{name} = {value}" for name, value in different.inputs.items())
            old, new = different.first, different.second
            when = f" for `{given}`" if given else ""
            message = f"`{edit.name}` differs{when}: old `{old}`, new `{new}`"
            file.differing.add(edit.name)
            add("differs", path, edit.line, message, input=given, old=old, new=new)
        elif reasons or not verdicts:
            reasons = ["" if it.startswith(_SAYS_NOTHING) else it for it in reasons]
            file.doubts[edit.name] = (
                reasons[0] if reasons else "this configuration does not compile it"
            )
        else:
            turns = max(it.turns or 0 for it in verdicts if isinstance(it, Equal))
            bound = f"where loops run at most {turns} turns" if turns else "for every input"
            kind = "equivalent-bounded" if turns else "equivalent"
            add(kind, path, edit.line, f"`{edit.name}` is proved equivalent, {bound}")
            file.edits.remove(edit)
