"""Precompiled system headers are shared where that is safe, and change nothing in a unit."""

from pathlib import Path

import pytest

from fold.frontends.clang.extract import extract
from fold.frontends.clang.precompiled import HeaderStore
from fold.model.finding import CompileUnit
from fold.model.profile import Profile

COMMON = "#include <cstdlib>\n#include <cstring>\n#include <cstdio>\n"
CODE = 'int measure() { return strlen("abc") + sizeof(size_t); }\n'


@pytest.fixture
def layers(tmp_path_factory):
    return tmp_path_factory.mktemp("layers")


@pytest.fixture
def precompiled(project, layers):
    """Lowers a unit both ways, and gives the names of the headers that were precompiled."""
    store = HeaderStore(str(layers), [])

    def lower(name, text, *flags):
        project.write(name, text + CODE)
        path = project.root / name
        source, profile = CompileUnit(str(path), str(path.parent), flags), Profile()
        plain = extract(source, lambda _: False, Profile())
        quick = extract(source, lambda _: False, profile, headers=store)
        assert (quick.functions, quick.problems) == (plain.functions, plain.problems)
        assert quick.declarations == plain.declarations
        if not profile.counters["units_with_precompiled_headers"]:
            return set()
        return {line for it in layers.glob("*/*.hpp") for line in it.read_text().split()[1::2]}

    return lower


def test_units_in_other_folders_share_what_they_have_in_common(project, layers):
    sources = []
    for name in ("cmath", "ctime", "cwchar", "csignal"):
        project.write(f"{name}/a.cpp", f"#include <{name}>\n{COMMON}{CODE}")
        folder = project.root / name
        sources.append(CompileUnit(str(folder / "a.cpp"), str(folder), (f"-I{folder}",)))
    store, profile = HeaderStore(str(layers), sources), Profile()
    for source in sources:
        quick = extract(source, lambda _: False, profile, headers=store)
        assert quick.functions == extract(source, lambda _: False, Profile()).functions
    assert profile.counters["units_with_precompiled_headers"] == len(sources)
    assert sum("<cstdlib>" in Path(it).read_text() for it in layers.glob("*/*.hpp")) == 1


def test_a_block_of_c_linkage_keeps_its_headers(precompiled, project):
    project.write("api.h", 'extern "C" {\n#include <errno.h>\nint api(void);\n}\n')
    headers = precompiled("a.cpp", f'#include "api.h"\n#include <errno.h>\n{COMMON}')
    assert headers == {"<cstdlib>", "<cstring>", "<cstdio>"}


def test_a_header_behind_a_condition_is_presumed_only_while_it_is_read(precompiled, project):
    project.write("port.h", "#include <cerrno>\n")
    text = f'{COMMON}#if WITH_PORT\n#include "port.h"\n#endif\n'
    text += "#ifdef EDOM\nint port() { return 1; }\n#endif\n"
    assert "<cerrno>" not in precompiled("a.cpp", text, "-DWITH_PORT")
    assert "<cerrno>" in precompiled("b.cpp", text, "-DWITH_PORT")
    assert precompiled("c.cpp", text)


def test_a_macro_that_configures_a_header_leads_to_a_plain_parse(precompiled):
    assert precompiled("a.cpp", f"#define LARGEFILE 1\n{COMMON}")
    assert not precompiled("b.cpp", f"#define _FILE_OFFSET_BITS 64\n{COMMON}")


@pytest.mark.parametrize(
    ("before", "is_precompiled"),
    [
        ("#ifdef _WIN32 /* and so\n on */", True),
        ("#ifdef __cplusplus\n#elif 1", True),
        ("#ifdef _WIN32\n#else", False),
        ("#ifndef _WIN32", False),
        ("#define LARGE\n#ifdef LARGE", False),
        ("#include <cerrno>\n#ifdef EDOM", False),
    ],
)
def test_unless_the_compiler_alone_switches_it_off(precompiled, before, is_precompiled):
    text = f"{before}\n#define _FILE_OFFSET_BITS 64\n#endif\n{COMMON}"
    assert bool(precompiled("a.cpp", text)) == is_precompiled


def test_a_macro_counts_though_it_is_written_as_a_guard(precompiled, project):
    project.write("config.h", "#ifndef LARGE\n#define LARGE\n#endif\n")
    large = "#define _FILE_OFFSET_BITS 64\n#endif\n"
    assert not precompiled("a.cpp", f'#include "config.h"\n#ifdef LARGE\n{large}{COMMON}')
    assert not precompiled("b.cpp", f"#ifndef _FILE_OFFSET_BITS\n{large}{COMMON}")
    assert precompiled("c.cpp", f"#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n{COMMON}")


def test_a_header_that_hides_one_of_the_system_leads_to_a_plain_parse(precompiled, project):
    project.write("own/string.h", "#include_next <string.h>\ninline int own() { return 1; }\n")
    assert precompiled("a.cpp", COMMON)
    assert not precompiled("b.cpp", COMMON, f"-I{project.root}/own")
