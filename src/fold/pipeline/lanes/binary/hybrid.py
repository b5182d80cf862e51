"""Links the findings of a binary with those of its sources."""

from pathlib import PurePosixPath
from typing import Final

from fold.model.finding import Finding, Location

# A compiler's view of one fault may differ from the source's in just this way.
_ALIKE: Final = {"unchecked-alloc": "null-deref", "double-free": "uaf"}
_ENTRY_BYTES: Final = 16


def _is_same_file(source: Location, binary: Location) -> bool:
    """The binary may have been built in another folder, so only the ends of the paths count."""
    own = [part for part in PurePosixPath(source.path).parts if part != ".."]
    built = PurePosixPath(binary.path).parts
    return list(built[-len(own) :]) == own or (
        built[-1:] == tuple(own[-1:]) and source.function.endswith(binary.function)
    )


def _agreeing(sources: list[Finding], binary: Finding) -> list[Finding]:
    place, fault = binary.location, _ALIKE.get(binary.detector, binary.detector)
    alike = [
        source
        for source in sources
        if _ALIKE.get(source.detector, source.detector) == fault
        and _is_same_file(source.location, place)
    ]
    # An optimizer may give a function's first instructions the line of its header.
    below = [
        source
        for source in alike
        if source.location.line == place.line + 1
        and source.location.function == place.function
        and binary.evidence.binary is not None
        and (place.address or 0) - (binary.evidence.binary.function_address or 0) < _ENTRY_BYTES
    ]
    return [source for source in alike if source.location.line == place.line] or below


def link_findings(sources: list[Finding], binaries: list[Finding]) -> int:
    """Both keep their own trace and evidence. Returns the number of links."""
    count = 0
    for binary in binaries:
        for source in _agreeing(sources, binary):
            binary.backend = "hybrid"
            binary.evidence.agrees_with.append(source.id)
            source.evidence.agrees_with.append(binary.id)
            count += 1
    return count
