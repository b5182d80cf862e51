"""The edit that writes a suppression comment, and leaves the code around it as it was."""

import os
import re
from typing import Final

from lsprotocol.types import Range, TextEdit

from fold.lsp.buffers import Buffer
from fold.model.paths import C_FAMILY_SUFFIXES, suffix_of
from fold.model.text import words

_BLOCK: Final = "/* {} */"
_SCRIPTS: Final = words(".js .jsx .mjs .cjs .ts .tsx .mts .cts")
_FORMS: Final = {
    **dict.fromkeys((*C_FAMILY_SUFFIXES, *_SCRIPTS, ".rs"), "// {}"),
    **dict.fromkeys(words(".c .h .y .l"), _BLOCK),  # C89 has no other
    **dict.fromkeys(words(".py .pyi .sh .env .yml .yaml .toml .ini .cfg .conf .tf"), "# {}"),
}
# A line between such a comment and its code would part them.
_ABOUT_THE_NEXT: Final = re.compile(r"fold:\s*ignore|NEXTLINE|next-line|@ts-")


def suppression(buffer: Buffer, path: str, index: int, detector: str) -> TextEdit | None:
    """On a line of its own where that is safe. None where no comment can stand."""
    form = _FORMS.get(suffix_of(path) or os.path.basename(path))
    if form is None:
        return None
    text, line = f"fold: ignore[{detector}]", buffer.lines[index]
    above = buffer.lines[index - 1].rstrip() if index else ""
    if suffix_of(path) in _SCRIPTS and _is_among_markup(above, line.lstrip()):
        form = "{{/* {} */}}"
    if not (above.endswith("\\") or _ABOUT_THE_NEXT.search(above)):
        indent = line.removesuffix(line.lstrip())
        ending = "\r\n" if "\r\n" in buffer.text else "\n"
        return _insert(buffer, index, 0, f"{indent}{form.format(text)}{ending}")
    code = line.removesuffix("\\").rstrip()
    if line.endswith("\\"):
        if form.startswith("#"):
            return None
        form = _BLOCK
    return _insert(buffer, index, len(code), f" {form.format(text)}")


def _is_among_markup(above: str, line: str) -> bool:
    """Between the elements of JSX, a plain comment would be text of the page."""
    after_tag = above.endswith(">") and not above.endswith("=>")
    return (after_tag and line.startswith(("<", "{"))) or (above[-1:], line[:1]) == ("}", "<")


def _insert(buffer: Buffer, index: int, characters: int, text: str) -> TextEdit:
    position = buffer.position(index, characters)
    return TextEdit(Range(position, position), text)
