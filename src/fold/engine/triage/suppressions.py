"""The rules by which triage refuses a candidate that may be real.

Almost anything can fail for some input, so "satisfiable" is no reason to report. Each rule names
one kind of doubt. `coverage.suspects` counts its refusals, `--include-suspects` shows them, and
`fold benchmark rules` measures what it costs and saves.
"""

from typing import Final, NamedTuple


class Suppression(NamedTuple):
    name: str
    reason: str  # completes "not reported, since …"


RULES: Final[dict[str, Suppression]] = {}


def _rule(name: str, reason: str) -> Suppression:
    RULES[name] = Suppression(name, reason)
    return RULES[name]


# The way to the fault
OPAQUE_EXIT: Final = _rule("opaque-exit", "unknown code on the way may not return")
ORDINARY_VALUES: Final = _rule("ordinary-values", "a count would have to wrap or be negative")
LOST_CONDITION: Final = _rule("lost-condition", "a condition on the way was abstracted")
CALLEE_CONDITION: Final = _rule("callee-condition", "the caller may know a callee's condition")
TWO_DECISIONS: Final = _rule("two-decisions", "it needs two unknown decisions to coincide")
DEFENSIVE_GUARD: Final = _rule("defensive-guard", "only a callee thinks that a pointer may be null")
DISTANT_DECISION: Final = _rule("distant-decision", "a helper's helper decides the case")
FIRST_ITERATION: Final = _rule("first-iteration", "a lost value may tell the first iteration")

# Nulls, zeros and releases
CALLEE_ANSWER: Final = _rule("callee-answer", "the caller may know when the callee returns it")
KEPT_BY_CHANCE: Final = _rule("kept-by-chance", "one unknown makes it and another keeps it")
COUNTED_RELEASE: Final = _rule("counted-release", "the callee may be counting references")
SIZE_MAY_BE_ZERO: Final = _rule("size-may-be-zero", "no byte may be used when it is null")
LOOP_CURSOR_TEST: Final = _rule("loop-cursor-test", "the test only looks for a list's end")
UNDECIDED_TEST: Final = _rule("undecided-test", "the test is only passed on, as to an assertion")
STATIC_SENTINEL: Final = _rule("static-sentinel", "an invariant may keep a sentinel from `free`")
CALLERS_IN_SIGHT: Final = _rule("callers-in-sight", "the callers may not use the stale pointer")

# Numbers
UNKNOWN_OPERAND: Final = _rule("unknown-operand", "an operand is unknown")
UNKNOWN_EXTENT: Final = _rule("unknown-extent", "the buffer's size is unknown")
LOST_VALUE: Final = _rule("lost-value", "an operand was abstracted to an interval")
CHOSEN_BY_UNKNOWN: Final = _rule("chosen-by-unknown", "an unknown value chooses the bad case")
UNKNOWN_LOOP_BOUND: Final = _rule("unknown-loop-bound", "the number of iterations is unknown")
LOOP_MAY_STOP: Final = _rule("loop-may-stop", "the loop may stop before that iteration")
NARROWED_THEN_TESTED: Final = _rule("narrowed-then-tested", "the narrowed value was tested")

# Limits that the code itself tests
WHOLE_RECORDS: Final = _rule("whole-records", "the length may be a multiple of the stride")
ONLY_NOT_EMPTY: Final = _rule("only-not-empty", "a buffer that is not empty may have a known size")
OTHER_GUARD: Final = _rule("other-guard", "another test may keep the position in range")
OTHER_END: Final = _rule("other-end", "the pointer is kept below another end")
TERMINATOR: Final = _rule("terminator", "there may be a terminator, or room for one, at the limit")
LOOSE_GUARD: Final = _rule("loose-guard", "the test is too far off to be meant for this buffer")
CALLER_VALIDATES: Final = _rule("caller-validates", "a caller may have checked this input")

# Untrusted input
TESTED_ELSEWHERE: Final = _rule("tested-elsewhere", "other code tests this input")
SAME_TEXT: Final = _rule("same-text", "two measures of one text may be in order")
STORED_INPUT: Final = _rule("stored-input", "arithmetic on stored input may be bounded elsewhere")
GUARDED_INPUT: Final = _rule("guarded-input", "the input was compared with an unknown limit")
VALIDATED_INPUT: Final = _rule("validated-input", "unknown code has judged the input")
INSPECTED_INPUT: Final = _rule("inspected-input", "a condition on the way inspects the text")
OWN_USER_PATH: Final = _rule("own-user-path", "the path comes from the program's own user")

# Leaks
LOST_HOLDER: Final = _rule("lost-holder", "a value that was abstracted may hold the block")
CALLEE_MAY_KEEP: Final = _rule("callee-may-keep", "a callee takes it over on some paths")
MADE_BY_CALLEE: Final = _rule("made-by-callee", "a callee allocates the member only sometimes")
OWN_FAILURE: Final = _rule("own-failure", "the call that makes it may have failed")
FAILED_ASSERTION: Final = _rule("failed-assertion", "a test or an assertion has failed by then")
MAIN_GIVES_UP: Final = _rule("main-gives-up", "`main` ends with an error")

# Locks and races
CALLER_UNLOCKS: Final = _rule("caller-unlocks", "a caller releases the lock that it keeps")
HANDS_OVER_LOCK: Final = _rule("hands-over-lock", "its result or a flag may say that it is held")
LOCAL_LOCK: Final = _rule("local-lock", "the lock ends with the function")
CALLER_MAY_LOCK: Final = _rule("caller-may-lock", "a caller may hold the lock")
RECURSIVE_LOCK: Final = _rule("recursive-lock", "the mutex may be recursive")
ALIASED_LOCKS: Final = _rule("aliased-locks", "two pointers may lead to one lock")
RUNS_ALONE: Final = _rule("runs-alone", "no other thread may run while it sets up or tears down")
NO_THREAD: Final = _rule("no-thread", "no thread in sight reaches it")
ONLY_WRITER: Final = _rule("only-writer", "the thread that reads may be the only one that writes")

# Dropped results
LIBRARY_RESULT: Final = _rule("library-result", "the library's manual says when it can fail")
NOBODY_TO_TELL: Final = _rule("nobody-to-tell", "the caller has no result, or is failing already")
DROPPED_BY_HABIT: Final = _rule("dropped-by-habit", "several other calls drop it too")

# Arguments of safe Rust functions
TYPE_INVARIANT: Final = _rule("type-invariant", "a private field may keep it in range")

# Requests
OPTIONAL_CHECK: Final = _rule("optional-check", "it is checked unless a setting turns that off")


class Suppressed(Exception):
    def __init__(self, rule: Suppression) -> None:
        self.rule = rule
