"""Without a database, the build files are read, and nothing of them is run."""

import random

import pytest
from conftest import BUG

from fold.pipeline.inputs.builds.autoconf import read_autoconf
from fold.pipeline.inputs.builds.cmake import read_cmake

CMAKE = """project(box VERSION 1.2.3)
include(cmake/checks.cmake)
option(WITH_LID "A lid" ON)
option(WITH_WHEELS "Wheels" OFF)
set(sources box.c)
if(WIN32)
  list(APPEND sources windows.c shared.c)
  set(system BOX_WINDOWS)
elseif(CMAKE_SYSTEM_NAME MATCHES "Haiku")
  add_subdirectory(haiku)
else()
  list(APPEND sources shared.c)
  set(system BOX_POSIX)
endif()
if(WITH_WHEELS)
  list(APPEND sources wheels.c)
endif()
configure_file(config.h.in include/box/config.h)
add_library(box ${sources})
target_compile_definitions(box PRIVATE _GNU_SOURCE PUBLIC ${system}=1)
add_executable(tool tool.c)
target_link_libraries(tool box)
execute_process(COMMAND touch ${CMAKE_SOURCE_DIR}/ran)
"""
CHECKS = """macro(look_for header result)
  check_include_file(${header} ${result})
endmacro()
look_for(unistd.h HAVE_UNISTD_H)
look_for(nowhere.h HAVE_NOWHERE_H)
check_function_exists(strdup HAVE_STRDUP)
check_symbol_exists(no_such "stdlib.h" HAVE_NO_SUCH)
check_type_size("short" SIZEOF_SHORT)
check_c_source_compiles("int main(void) { return undeclared(); }" HAVE_UNDECLARED)
"""
TEMPLATE = """#cmakedefine HAVE_UNISTD_H 1
#cmakedefine HAVE_NOWHERE_H
#cmakedefine01 HAVE_STRDUP
#cmakedefine HAVE_NO_SUCH
#cmakedefine HAVE_UNDECLARED
#cmakedefine WITH_LID
#define SIZEOF_SHORT ${SIZEOF_SHORT}
#define VERSION "@PROJECT_VERSION@"
"""
CONFIGURE = """AC_INIT([box], [1.2.3])
AC_CONFIG_HEADERS([box/config.h])
AC_USE_SYSTEM_EXTENSIONS
AC_CHECK_HEADERS([unistd.h nowhere.h])
AC_CHECK_FUNCS([strdup no_such])
AC_CHECK_SIZEOF([short])
AC_DEFINE([WITH_LID], [1], [A lid (always)])
if test "$x" = yes; then
  AC_DEFINE([HAVE_UNDECLARED], [1])
fi
dnl AC_DEFINE([HAVE_NO_SUCH], [1])
"""
CONFIGURED = """#include "box/config.h"
#if !HAVE_UNISTD_H || !HAVE_STRDUP || !defined WITH_LID || SIZEOF_SHORT != 2 || !_GNU_SOURCE
#error a check failed
#elif defined HAVE_NOWHERE_H || defined HAVE_NO_SUCH || defined HAVE_UNDECLARED
#error a check passed
#endif
_Static_assert(sizeof VERSION == sizeof "1.2.3", "");
"""
POSIX_ONLY = "#if !BOX_POSIX\n#error no system\n#endif\n"


@pytest.fixture
def box(project):
    project.write("CMakeLists.txt", CMAKE)
    project.write("cmake/checks.cmake", CHECKS)
    project.write("config.h.in", TEMPLATE)
    project.write("box.c", CONFIGURED + BUG)
    for name in ("shared", "wheels", "tool"):
        project.write(f"{name}.c", POSIX_ONLY)
    for name in ("windows", "haiku/os"):
        project.write(f"{name}.c", "#error another system\n")
    return project


def left_out(report):
    return {it["path"]: it["accepted_by"] for it in report["coverage"]["left_out"]}


def test_cmake_gives_macros_headers_and_the_files_of_other_systems(box):
    report = box.scan()
    assert report["coverage"]["degraded"] == []
    assert report["scanned"] == ["box.c", "shared.c", "tool.c", "wheels.c"]
    assert left_out(report) == {"haiku/os.c": "platform", "windows.c": "platform"}
    assert [it["confidence"] for it in report["findings"]] == ["proved"]
    assert not (box.root / "ran").exists()
    assert box.run("scan", "--detectors", "oob", "--fail-on", "note").returncode == 0


def test_a_changed_option_reaches_a_cached_scan(box):
    assert box.scan()["coverage"]["degraded"] == []
    box.write("CMakeLists.txt", CMAKE.replace('"A lid" ON', '"A lid" OFF'))
    assert [it["path"] for it in box.scan()["coverage"]["degraded"]] == ["box.c"]


def test_a_header_that_the_build_wrote_comes_first(box):
    box.write("build/CMakeCache.txt", "")
    box.write("build/include/box/config.h", "#error the real one\n")
    assert "the real one" in box.scan()["coverage"]["degraded"][0]["reason"]


def test_a_file_that_is_named_is_scanned_whatever_its_system(box):
    assert box.scan("box.c", "windows.c")["scanned"] == ["box.c", "windows.c"]


def test_macros_given_by_hand_replace_the_inferred_ones(box):
    box.write("tool.c", BUG)
    (unit,) = box.scan("tool.c", "--", "-DMINE")["units"]
    assert unit["arguments"] == ["-DMINE"]


def test_autoconf(project):
    project.write("configure.ac", CONFIGURE)
    project.write("src/box.c", CONFIGURED + BUG)
    assert project.scan("src")["coverage"]["degraded"] == []


def test_an_option_has_its_default_and_no_board_s_configuration_comes_first(project):
    project.write(
        "configure.ac",
        "AC_CONFIG_HEADERS([config.h])\nAC_MSG_CHECKING([if it works])\nAC_DEFINE([ON])\n"
        "AC_ARG_ENABLE(fixed, [], [if test $a; then\n"
        "AC_DEFINE([FIXED])\nfi], [AC_DEFINE([FLOATING])])\n"
        "if test $b; then\nAC_DEFINE([SSE])\nfi\n",
    )
    project.write("board/config.h", "#error for a board\n")
    project.write("board/pins.h", "")
    project.write(
        "src/a.c",
        '#include "config.h"\n#if FIXED || SSE || !FLOATING || !ON\n#error\n'
        '#include "pins.h"\n#endif\n' + BUG,
    )
    assert project.scan("src")["coverage"]["degraded"] == []


def test_a_makefile_gives_its_feature_macros(project):
    project.write("Makefile", "CFLAGS += -D_GNU_SOURCE -DDEBUG\n")
    project.write("a.c", BUG)
    assert project.scan()["units"][0]["arguments"] == ["-D_GNU_SOURCE"]


def test_another_systems_header_counts_only_if_it_is_always_needed(project):
    project.write("a.c", "#ifndef HAVE_UNISTD_H\n#include <windows.h>\n#endif\n" + BUG)
    project.write("b.c", "#include <windows.h>\n")
    assert left_out(project.scan()) == {"b.c": "platform"}
    project.write("c.c", "#include <windows.h>\n")
    assert left_out(project.scan()) == {}


def test_a_header_of_the_project_does_not_hide_the_systems(project):
    project.write("adapters/poll.h", "")
    project.write("a.c", "#include <poll.h>\nstruct pollfd one;\n" + BUG)
    assert project.scan()["coverage"]["degraded"] == []


@pytest.mark.parametrize(
    ("fault", "first"),
    [("#error unset\n", "cmake -B build"), ("#include <kit/kit.h>\n", "`kit/kit.h` was not found")],
)
def test_the_step_that_helps_most_units_comes_first(project, fault, first):
    project.write("CMakeLists.txt", "project(a)\n")
    for name, text in {"a": fault, "b": fault, "c": "#include <aaa/rare.h>\n" + BUG}.items():
        project.write(f"{name}.c", text)
    assert first in project.scan()["coverage"]["hints"][0]


@pytest.mark.parametrize(
    "text",
    [
        "macro(again)\nagain()\nagain()\nendmacro()\nagain()",
        "include(CMakeLists.txt)\nadd_subdirectory(.)",
        "set(a x)\n" + 'set(a "${a}${a}")\n' * 60,
        'if("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!" MATCHES "(a+)+$")\nendif()',
        "configure_file(CMakeLists.txt ../outside.h)\nconfigure_file(../secret.h.in inside.h)",
    ],
)
def test_reading_ends_and_stays_in_the_project(project, text):
    project.write("secret.h.in", "#define SECRET 1\n")
    root = project.write("p/CMakeLists.txt", f"{text}\n").parent
    assert read_cmake(str(root)).headers == {}


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [("CMakeLists.txt", CHECKS + CMAKE, read_cmake), ("configure.ac", CONFIGURE, read_autoconf)],
    ids=["cmake", "autoconf"],
)
def test_damaged_build_files_give_only_macros(project, name, text, read):
    choices = random.Random(1)
    for _ in range(60):
        start, end = sorted(choices.randrange(len(text)) for _ in range(2))
        project.write(name, text[:start] + choices.choice('()"[]$\\ ') + text[end:])
        assert all(it.startswith("-D") for it in read(str(project.root)).macros)


def test_a_check_reads_the_projects_own_headers(project):
    project.write("include/box/types.h", "typedef short box_t;\n")
    project.write(
        "CMakeLists.txt",
        "project(box C)\n"
        'list(APPEND CMAKE_REQUIRED_INCLUDES "${PROJECT_SOURCE_DIR}/include")\n'
        "set(CMAKE_EXTRA_INCLUDE_FILES box/types.h)\n"
        "check_type_size(box_t SIZEOF_BOX_T)\n"
        "configure_file(config.h.in config.h)\n",
    )
    project.write("config.h.in", "${SIZEOF_BOX_T_CODE}\n")
    project.write(
        "a.c", '#include "config.h"\n#if SIZEOF_BOX_T != 2\n#error\n#endif\nvoid f(void) {}\n'
    )
    assert project.scan()["coverage"]["degraded"] == []
