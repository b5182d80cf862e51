"""The IR must do what the compiled program does."""

import re

import pytest
from conftest import TESTS
from execution import compiled_output, csmith_outputs, interpreted_output, printed

PROGRAMS = sorted((TESTS / "programs").iterdir())


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.name)
def test_program_prints_what_the_compiled_one_prints(source, tmp_path):
    flags = ("-std=c++20",) if source.suffix == ".cpp" else ("-std=gnu17",)
    expected = compiled_output(source, tmp_path, flags)
    assert expected
    assert interpreted_output(source, flags).decode() == expected.decode()


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 8, 13])
def test_random_program_has_the_compiled_checksum(seed, tmp_path):
    expected, actual = csmith_outputs(seed, tmp_path)
    assert expected.startswith(b"checksum")
    assert actual == expected


def test_the_printed_form_names_variables_and_lines(tmp_path):
    source = tmp_path / "half.c"
    source.write_text("int half(int n) {\n    return n / 2;\n}\n")
    title, *lines = printed(source).splitlines()
    assert title == "half(i32 n) -> i32"
    assert any(re.fullmatch(r" +2  %\d+ = binary div i32 %n\.\d+ 2", line) for line in lines)
