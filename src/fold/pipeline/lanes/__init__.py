"""A module per lane, named after its backend. Nothing else registers it.

Each has `claims(path)`, which says cheaply whether a file or folder holds its kind of input, and
`scan(run, paths)`, which returns findings. Heavy libraries are imported only by `scan`.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Final, Protocol, cast

from fold.model.errors import FoldError
from fold.model.finding import Finding
from fold.model.options import ScanOptions
from fold.pipeline.secrets import is_only_text
from fold.pipeline.session import Run

_DEFAULT: Final = "source"
_LANES_OF_MODE: Final = {"hybrid": ("source", "rust", "binary")}


class Lane(Protocol):
    def claims(self, path: Path) -> bool: ...

    def scan(self, run: Run, paths: list[str]) -> list[Finding]: ...


def lane_named(name: str) -> Lane:
    return cast(Lane, importlib.import_module(f"{__name__}.{name}"))


def route(options: ScanOptions) -> dict[str, list[str]]:
    """The paths of each lane that has work. Binaries come last, to be matched with sources."""
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    known.sort(key=lambda name: (name == "binary", name != _DEFAULT))
    wanted = known if options.mode == "auto" else _LANES_OF_MODE.get(options.mode, (options.mode,))
    allowed = [name for name in known if name in wanted]
    if not allowed or (options.binary and "binary" not in allowed):
        raise FoldError(f"--mode {options.mode} cannot scan these inputs; leave the flag out")
    routed: dict[str, list[str]] = {"binary": list(options.binary)} if options.binary else {}
    if options.compile_db is not None and _DEFAULT in allowed:
        routed[_DEFAULT] = []
    for given in options.paths or ([] if routed and options.mode != "hybrid" else ["."]):
        path = Path(given)
        if not path.exists():
            raise FoldError(f"{given} does not exist; give a source file, a header or a folder")
        others = [name for name in allowed[1:] if lane_named(name).claims(path)]
        # The first lane explains what is wrong with a path that no lane claims.
        is_claimed = lane_named(allowed[0]).claims(path)
        is_shared = is_claimed or not others
        if options.mode == "auto" and not (others or is_claimed) and is_only_text(path):
            continue
        for name in [allowed[0], *others] if is_shared else others:
            routed.setdefault(name, []).append(given)
    if options.compile_db is not None and not options.paths and _DEFAULT in routed:
        routed[_DEFAULT] = []  # the database alone says what to scan
    if options.mode == "hybrid" and "binary" not in routed:
        raise FoldError("--mode hybrid needs the compiled program too; give it with --binary")
    return {name: routed[name] for name in known if name in routed}
