"""Compiles the hot packages with mypyc. Without a C compiler, Fold installs as plain Python.

`FOLD_COMPILE=0` asks for plain Python, and `FOLD_COMPILE=1` makes a failure to compile an error.
An editable install is never compiled, since edits would have no effect.
"""

import os
import re
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext

PACKAGES = ("engine", "ir", "frontends/clang", "frontends/binary")
# Off the hot path of a scan, and so not worth the time to compile.
LEFT_OUT = re.compile(
    r"__init__|models/rust/|runtime|signatures|precompiled"
    r"|binary/(?!calls|expressions|flow|kinds|lifted|lifter|liveness|lowering|operations|pcode"
    r"|storage|values)"
)
# mypyc drops the annotations that msgspec reads, and has no `cached_property` or ctypes classes.
NOT_COMPILABLE = re.compile(r"\(Struct\b|@cached_property|\(ctypes\.Structure\)")
CHOICE = os.environ.get("FOLD_COMPILE", "")


def do_without(reason):
    if CHOICE == "1":
        sys.exit(f"fold: cannot be compiled: {reason}")
    print(f"fold: not compiled, and so slower: {reason}", file=sys.stderr)
    return []


class BuildIfPossible(build_ext):
    def build_extensions(self):
        if self.compiler.compiler_type == "msvc":
            self.compiler.initialize()  # or each thread would
        compile_together = self.compiler.compile

        def compile_each(sources, *arguments, **keywords):
            def one(source):
                return compile_together([source], *arguments, **keywords)[0]

            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(one, sources))

        self.compiler.compile = compile_each
        self.parallel = os.cpu_count()
        super().build_extensions()

    def run(self):
        try:
            super().run()
        except Exception as error:
            for output in self.get_outputs():
                Path(output).unlink(missing_ok=True)
            self.extensions = do_without(error)


def extensions():
    if CHOICE == "0" or not {"bdist_wheel", "build_ext", "build"}.intersection(sys.argv):
        return []
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cl").split()[0]
    if compiler != "cl" and shutil.which(compiler) is None:  # setuptools finds Microsoft's itself
        return do_without(f"`{compiler}` is not installed")
    modules = [
        path.as_posix()
        for package in PACKAGES
        for path in sorted(Path("src/fold", package).rglob("*.py"))
        if not LEFT_OUT.search(path.as_posix())
        and not NOT_COMPILABLE.search(path.read_text("utf-8"))
    ]
    flags = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
    try:
        from mypyc.build import mypycify

        return mypycify(
            [*flags, *modules],
            opt_level="1",
            debug_level="0",
            multi_file=True,
            group_name="fold_native",
        )
    except (Exception, SystemExit) as error:
        return do_without(f"mypyc failed ({error!r})")


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildIfPossible})
