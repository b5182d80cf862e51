"""Links the findings of a binary with those of its sources."""

from pathlib import PurePosixPath
from typing import Final

from fold.model.finding import Finding, Location

# A compiler's view of one fault may differ from the source's in just this way.
_ALIKE: Final = {"unchecked-alloc": "null-deref", "double-free": "uaf"}


def _is_same_line(source: Location, binary: Location) -> bool:
    """The binary may have been built in another folder, so only the ends of the paths count."""
    own = [part for part in PurePosixPath(source.path).parts if part != ".."]
    built = PurePosixPath(binary.path).parts
    is_same_file = list(built[-len(own) :]) == own or (
        built[-1:] == tuple(own[-1:]) and source.function.endswith(binary.function)
    )
    return source.line == binary.line and is_same_file


def link_findings(sources: list[Finding], binaries: list[Finding]) -> int:
    """Both keep their own trace and evidence. Returns the number of links."""
    count = 0
    for binary in binaries:
        fault = _ALIKE.get(binary.detector, binary.detector)
        for source in sources:
            is_alike = _ALIKE.get(source.detector, source.detector) == fault
            if is_alike and _is_same_line(source.location, binary.location):
                binary.backend = "hybrid"
                binary.evidence.agrees_with.append(source.id)
                source.evidence.agrees_with.append(binary.id)
                count += 1
    return count
