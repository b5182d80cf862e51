"""Object files that outlast a command, so that hunts and confirmations compile each unit once."""

import os
import re
import shutil
import threading
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Final, final

from fold.confirm.model import Unsupported
from fold.confirm.sandbox import Sandbox
from fold.model.ids import stable_id
from fold.system.sources import file_digest, read_bytes
from fold.system.writing import make_folder, replace_files

BUILD_SECONDS: Final = 300
OBJECTS: Final = "objects"

_LONGEST_MESSAGE: Final = 6  # lines
_DEPENDENCY: Final = re.compile(r"(?:\\.|[^\s\\])+")


class CompileError(Unsupported):
    def __init__(self, output: str) -> None:
        super().__init__(complaint(output))
        self.output = output


def complaint(output: str) -> str:
    """The lines of a compiler's or linker's output that say what is wrong."""
    lines = [it for it in output.splitlines() if "linker command failed" not in it]
    lines = [it for it in lines if re.search(r"error|undefined|No such", it)] or lines
    return " | ".join((lines or ["no output"])[:_LONGEST_MESSAGE])


@final
class Objects:
    """Beside each object lies the list of the files that it was made from, and their digest."""

    def __init__(self, out_dir: Path, sandbox: Sandbox) -> None:
        self._folder = out_dir / OBJECTS
        self._sandbox = sandbox
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def make(
        self, command: list[str], directory: str = "", environment: Mapping[str, str] | None = None
    ) -> str:
        """The file that a compiler's command writes; its last word is filled in with the name."""
        compiler = shutil.which(command[0]) or command[0]
        name = stable_id(command, directory, environment, os.path.getmtime(compiler))
        kept, record = self._folder / f"{name}.o", self._folder / f"{name}.sources"
        with self._locks[name]:
            digest, *sources = os.fsdecode(read_bytes(str(record))).split("\0")
            if digest != _digest([str(kept), *sources]):
                made = self._sandbox.scratch / kept.name
                sources = self._compile(command, made, directory, environment)
                make_folder(self._folder)
                replace_files({kept: made.read_bytes()})
                made.unlink()
                listed = "\0".join([_digest([str(kept), *sources]), *sources])
                replace_files({record: os.fsencode(listed)})
        return str(kept)

    def _compile(
        self,
        command: list[str],
        output: Path,
        directory: str,
        environment: Mapping[str, str] | None,
    ) -> list[str]:
        """Gives the files that were read."""
        rule = output.with_suffix(".d")
        whole = [*command[:-1], str(output), "-MD", "-MT", "made", "-MF", str(rule)]
        done = self._sandbox.run(whole, BUILD_SECONDS, environment, directory)
        if done.status:
            raise CompileError(done.output)
        names = _DEPENDENCY.findall(os.fsdecode(rule.read_bytes()))[1:]
        plain = (re.sub(r"\\([ #])", r"\1", it).replace("$$", "$") for it in names)
        return [os.path.join(directory, it) for it in plain]


def _digest(paths: list[str]) -> str:
    return stable_id(*map(file_digest, paths))
