"""Stands in for the `radare2` command, with its own library from the `r2libr` package."""

import ctypes
import importlib.util
import sys
from pathlib import Path

folder = Path(importlib.util.find_spec("libr").origin).parent / "libr"
waiting = sorted(folder.glob("libr_*.so"))
for _ in range(len(waiting)):  # they need each other, in an order that is not written down
    for library in waiting[:]:
        try:
            ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        except OSError:
            continue
        waiting.remove(library)
arguments = (ctypes.c_char_p * len(sys.argv))(*map(str.encode, sys.argv))
sys.exit(ctypes.CDLL(folder / "libr_main.so").r_main_radare2(len(sys.argv), arguments))
