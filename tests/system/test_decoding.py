"""Files read the same however an editor saved them."""

from pathlib import Path

import pytest

from fold.model.errors import FoldError
from fold.model.text import decode_text
from fold.system.documents import document_of
from fold.system.sources import Sources


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("text", ["a", "©", "// Müller\n", '<?xml encoding="koi8-r"?>é'])
def test_the_encoding_is_never_guessed(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf"])
def test_empty_text_gives_no_warning(data, caplog):
    assert (decode_text(data), caplog.records) == ("", [])


@pytest.mark.parametrize(
    "data", ["\ufeffé\r\n€".encode("utf-16-be"), "é\n".encode("latin-1") + "€".encode()]
)
def test_source_lines(tmp_path, data):
    (tmp_path / "a.c").write_bytes(data)
    assert [Sources(str(tmp_path)).line("a.c", line) for line in (1, 2)] == ["é", "€"]


def test_a_damaged_document_is_refused():
    with pytest.raises(FoldError, match="damaged UTF-16"):
        document_of(Path("a.json"), "{}".encode("utf-16")[:-1])
