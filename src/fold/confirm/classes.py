"""Which objects a harness can make, and by which class and constructor."""

from collections.abc import Callable
from typing import Final, final

from fold.frontends.clang.signatures import Shape, Signature

_DEEPEST: Final = 3  # objects that are made to make another


@final
class Classes:
    def __init__(self, is_cxx: bool, derive: Callable[[Shape], str]) -> None:
        """`derive` writes a class that completes an abstract one, and gives its name."""
        self._is_cxx = is_cxx
        self._derive = derive

    def concrete(self, shape: Shape) -> Shape:
        """For an abstract class, the simplest one in sight that derives from it."""
        if shape.kind != "record" or not self._is_cxx or shape.size < 0 or not shape.is_abstract:
            return shape
        options = [other for other in shape.subclasses if self.can_make(other)]

        def needs(option: Shape) -> int:
            constructor = self.constructor(option)
            parameters = constructor.parameters if constructor else []
            return sum(p.shape.kind not in ("integer", "real") for p in parameters)

        return min(options, key=needs, default=shape)

    def subclass(self, shape: Shape) -> str:
        """One of the harness's own, for an abstract class."""
        is_own = shape.kind == "record" and self._is_cxx and not shape.library_name
        is_open = is_own and shape.size >= 0 and shape.is_abstract
        return self._derive(shape.unqualified) if is_open else ""

    def can_supply(self, shape: Shape, depth: int = 0) -> bool:
        made = shape if depth else self.concrete(shape)
        return self.can_make(made, depth) or bool(self.subclass(made))

    def can_make(self, shape: Shape, depth: int = 0) -> bool:
        if shape.kind != "record" or not self._is_cxx or shape.library_name:
            # A template of the library may not have been instantiated yet.
            return shape.size >= 0 or shape.kind != "record" or "std::" in shape.library_name
        if shape.size < 0 or shape.is_abstract or not shape.spelling or depth > _DEEPEST:
            return False
        return not shape.constructors or self.constructor(shape, depth) is not None

    def constructor(self, shape: Shape, depth: int = 0) -> Signature | None:
        for candidate in shape.constructors:
            parts = [parameter.shape.referent for parameter in candidate.parameters]
            if all(part.spelling and self.can_supply(part, depth + 1) for part in parts):
                return candidate
        return None

    def is_simple(self, shape: Shape) -> bool:
        """It can be made from nothing."""
        if shape.kind != "record" or shape.library_name:
            return shape.kind in ("integer", "real", "pointer", "record") and bool(shape.spelling)
        return self.can_make(shape) and not any(c.parameters for c in shape.constructors[:1])
