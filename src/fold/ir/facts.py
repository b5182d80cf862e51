"""What the whole of a program shows. An analysis only looks things up in it, by name."""

from collections.abc import Mapping, Set

from msgspec import Struct, field


class ProgramFacts(Struct, frozen=True, kw_only=True):
    written_globals: Set[str] = frozenset()
    called: Set[str] = frozenset()  # functions with a direct caller
    usually_tested: Set[str] = frozenset()  # for null, by nearly all callers
    # Per member or global, the one function that is stored there.
    pointer_targets: Mapping[str, str] = field(default_factory=dict)
    overriders: Mapping[str, list[str]] = field(default_factory=dict)  # of virtual methods
