"""Tokens, also where the grammar does not look or finds errors."""

import pytest

from fold.review.tokens import tokens_of


def words(text, is_rust=False):
    return tokens_of(text + "\n", is_rust)[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#define A(x) x+1 // one", "#  define A(x) \\\n  x /* two */ + 1"),
        ("#define A(x) a##x", "#define A(x) a ## x"),
        ("int f() { return -1; }", "int f ( )\n{\n  return - 1;\n}"),
        ("A<B<int>> a;", "A<B<int> > a;"),
        ("#if A\nif (a) {\n#else\nif (b) {\n#endif\n}", "#if A\nif(a){\n#else\nif(b){\n#endif\n}"),
    ],
)
def test_layout_is_ignored(old, new):
    assert words(old) == words(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#define A(x) x", "#define A (x) x"),
        ("#define A 1\nint a;", "#define A 1 int a;"),
        ('#define A "a//b"', '#define A "a//c"'),
        ('#define A "/*"\nint a; /* */', '#define A "/*"\nint b; /* */'),
        ('struct "a b" ) "c";', 'struct "a  b" ) "c";'),
        ("int a @ b;", "int a ` b;"),
    ],
)
def test_code_is_never_ignored(old, new):
    assert words(old) != words(new)


def test_rust_ignores_nested_comments_and_trailing_commas():
    assert words("fn f(a: u8,) { /* /* */ */ }", True) == words("fn f(a: u8) {}", True)


def test_offsets_count_characters():
    assert tokens_of('/* é */ a = "€";', False) == (["a", "=", '"€"', ";"], [8, 10, 12, 15])


def test_the_end_of_the_file_ends_a_directive():
    assert words("#define A \\") == ["#", "define", "A", "\n"]
