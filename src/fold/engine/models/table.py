"""Finds the model of a function."""

from typing import Final, final

from fold.engine.models import intrinsics
from fold.engine.models.c import libc, libraries, system
from fold.engine.models.call import CallModel
from fold.engine.models.cxx import (
    algorithms,
    arrays,
    callables,
    casts,
    containers,
    iterators,
    optionals,
    pointers,
    tuples,
    wrappers,
)
from fold.engine.models.declared import (
    Extension,
    attributed,
    before,
    behaviours_of,
    extension_for,
    in_order,
)
from fold.engine.models.rust.table import MODELS as _RUST_MODELS
from fold.engine.models.unknown import call_unknown
from fold.ir.program import Declaration
from fold.model.options import UserModel
from fold.model.text import words

_C_MODELS: Final = {
    name: in_order(*effects) for names, effects in libc.ROWS.items() for name in names.split()
} | intrinsics.MODELS
# A project's own functions of these names may be others.
_SYSTEM_MODELS: Final = {
    **{
        name: in_order(*row.before, call_unknown, *row.after)
        for names, row in system.ROWS.items()
        for name in names.split()
    },
    **{name: in_order(*it) for names, it in system.WHOLE.items() for name in names.split()},
    **behaviours_of(libraries.MODELS),
}
_CXX_MODELS: Final = {
    **algorithms.MODELS,
    **arrays.MODELS,
    **callables.MODELS,
    **casts.MODELS,
    **containers.MODELS,
    **iterators.MODELS,
    **optionals.MODELS,
    **pointers.MODELS,
    **tuples.MODELS,
    **wrappers.MODELS,
}

# A project may well have functions of its own with these names.
_COMMON_WORDS: Final = words("error err index remove accept send truncate access link dup")


@final
class Library:
    def __init__(self, declared: tuple[UserModel, ...]) -> None:
        self._extensions = {
            name: [before(sink)] for name, sink in libc.SINKS_OF_UNKNOWN_CODE.items()
        }
        for model in declared:
            extension = extension_for(model)
            if extension is not None:
                self._extensions.setdefault(model.function, []).append(extension)

    def extensions(self, name: str) -> list[Extension]:
        return self._extensions.get(name, [])

    def model(self, declaration: Declaration, has_body: bool) -> CallModel | None:
        """The project's own definition wins over a library function of the same name."""
        name = declaration.name
        if has_body:
            return None
        if declaration.owner is not None and declaration.owner.name in _RUST_MODELS:
            return _RUST_MODELS[declaration.owner.name]
        if declaration.owner is not None or "::" in name:
            found = _CXX_MODELS.get(name)
            if found is None and "::operator " in name and not declaration.parameter_shapes:
                found = _CXX_MODELS.get(f"{name.partition(' ')[0]} T")  # a conversion to any type
            if found is None and "::~" in name and declaration.system:
                return wrappers.destroys_quietly
            if found is not None or declaration.owner is not None:
                return found
            if len(declaration.parameter_shapes) == 1 or name not in ("std::remove", "std::rename"):
                name = name.removeprefix("std::")
        if name in _COMMON_WORDS and not declaration.system:
            return None
        found = _C_MODELS.get(name.removeprefix("__builtin_"))
        if found is None and declaration.system:
            found = _SYSTEM_MODELS.get(name)
        return found or attributed(declaration)
