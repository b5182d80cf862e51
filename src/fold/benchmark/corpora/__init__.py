"""A module per corpus of `fold benchmark`, named after it. Nothing else registers it.

Each has `run(request, progress)`, which returns a `Result`. A `-` in the name is a `_` here.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Final, NamedTuple, Protocol, cast

from fold.model.errors import FoldError
from fold.model.progress import Progress

DEFAULT: Final = "review"


class Request(NamedTuple):
    path: Path | None = None
    salt: str = ""
    per_class: int | None = None
    manifest: Path | None = None
    compare: bool = False
    processes: int | None = None
    compiler_flags: tuple[str, ...] = ()
    base: str | None = None
    scope: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()

    def folder(self) -> Path:
        """For a corpus that the user supplies."""
        if self.path is None:
            raise FoldError("this corpus does not come with Fold; give the folder that holds it")
        if not self.path.is_dir():
            raise FoldError(f"{self.path} is not a folder; give the folder that holds the corpus")
        return self.path


class Result(NamedTuple):
    document: object  # for `--format json`
    text: str
    passed: bool = True  # only a guard can fail


class Corpus(Protocol):
    def run(self, request: Request, progress: Progress) -> Result: ...


def corpus_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def corpus_named(name: str | None) -> Corpus:
    if (name or DEFAULT) not in corpus_names():
        problem = f"there is no corpus `{name}`" if name else "no corpus is named"
        raise FoldError(f"{problem}; choose from {', '.join(corpus_names())}")
    return cast(
        Corpus, importlib.import_module(f"{__name__}.{(name or DEFAULT).replace('-', '_')}")
    )
