"""Small well-formed files of common formats, for projects that keep no sample of theirs."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from struct import pack
from typing import Final

_PLAIN: Final = b"one two one two three, " * 4 + bytes(range(48))
_SAMPLES: Final = bytes(range(64))
_TEXTS: Final = (
    b'{"a": [1, -2.5e3, true, null], "b": {"c": "d\\n\\u00e9\\ud83d\\ude00"}}',
    b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "f">]>'
    b'<a b="c"><!--d--><g:h xmlns:g="i">&e;&#65;<![CDATA[j]]></g:h><k/></a>',
    b'# a\n[b]\nc = "d"\ne = 1\nf = [1, 2]\n[g.h]\ni = j \\\n k\n',
    b"---\na: &b [1, {c: d}]\ne:\n  - *b\n  - |\n    f\n",
    b'a,b,c\r\n1,2.5,"d ""e"""\r\n',
    b"POST /a?b=c%20d HTTP/1.1\r\nHost: e\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nf\r\n0\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na",
    b"a://b:c@d.invalid:1/e/../f?g=h#i",
    b"(1 + 2.5) * 3 / 4 % 5 - (6 << 7)",
    b"P6\n2 2\n255\n" + _SAMPLES[:12],
)


def starters() -> list[bytes]:
    packed = zlib.compress(_PLAIN)
    compressed = (
        gzip.compress(_PLAIN, mtime=0),
        bz2.compress(_PLAIN),
        lzma.compress(_PLAIN, preset=0),
    )
    pictures = _png(3, 1), _png(6, 4), _gif(), _bmp(), _tiff(), _jpeg()
    return [*_TEXTS, packed, packed[2:-4], *compressed, _zip(), _tar(), *pictures, *_sounds()]


def _zip() -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a"), b"b")
        archive.writestr(zipfile.ZipInfo("c/d"), _PLAIN, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _tar() -> bytes:
    member = tarfile.TarInfo("a")
    member.size = len(_PLAIN)
    return (member.tobuf() + _PLAIN).ljust(4 * tarfile.BLOCKSIZE, b"\0")


def _png(colour_type: int, pixel_size: int) -> bytes:
    rows = b"".join(bytes([method]) + bytes(2 * pixel_size) for method in range(5))
    chunks = [
        b"IHDR" + pack(">IIBBxxx", 2, 5, 8, colour_type),
        b"PLTE" + _SAMPLES[:12],
        b"tEXta\0b",
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (pack(">I", len(it) - 4) + it + pack(">I", zlib.crc32(it)) for it in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _gif() -> bytes:
    screen = b"GIF89a" + pack("<HHBxx", 1, 1, 0x80) + _SAMPLES[:6]
    frame = b"!\xf9\4\1\0\0\0\0," + pack("<HHHHx", 0, 0, 1, 1) + b"\2\2\x44\1\0"
    return screen + 2 * frame + b";"


def _bmp() -> bytes:
    header = pack("<IiiHHIIiiII", 40, 4, 2, 1, 8, 0, 8, 0, 0, 8, 0)
    return b"BM" + pack("<I4xI", 94, 86) + header + _SAMPLES[:32] + _SAMPLES[:8]


def _tiff() -> bytes:
    tags = {256: 4, 257: 2, 258: 8, 259: 1, 262: 1, 273: 8, 274: 1, 277: 1, 278: 2, 279: 8}
    fields = b"".join(pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + pack("<I8sH", 16, _SAMPLES, len(tags)) + fields + bytes(4)


def _jpeg() -> bytes:
    """One grey block. Each of its two Huffman tables has a single code."""
    table = b"\1" + bytes(16)
    segments = (
        (0xE1, b"Exif\0\0" + _tiff()),
        (0xDB, b"\0" + b"\1" * 64),
        (0xC0, pack(">BHHBBBx", 8, 8, 8, 1, 1, 0x11)),
        (0xC4, b"\0" + table + b"\x10" + table),
        (0xDA, b"\1\1\0\0\x3f\0"),
    )
    framed = (pack(">BBH", 0xFF, marker, len(it) + 2) + it for marker, it in segments)
    return b"\xff\xd8" + b"".join(framed) + b"\x3f\xff\xd9"


def _sounds() -> list[bytes]:
    def chunk(order: str, name: bytes, content: bytes) -> bytes:
        return name + pack(f"{order}I", len(content)) + content

    wave = chunk("<", b"fmt ", pack("<HHIIHH", 1, 2, 8000, 32000, 4, 16))
    common = chunk(">", b"COMM", pack(">HIHHH6x", 2, 16, 16, 0x400B, 0xFA00))
    notes = b"\0\xff\x51\3\7\xa1\x20\0\x90\x3c\x40\x60\x80\x3c\0\0\xff\x2f\0"
    return [
        chunk("<", b"RIFF", b"WAVE" + wave + chunk("<", b"data", _SAMPLES)),
        chunk(">", b"FORM", b"AIFF" + common + chunk(">", b"SSND", bytes(8) + _SAMPLES)),
        b".snd" + pack(">5I", 24, len(_SAMPLES), 3, 8000, 2) + _SAMPLES,
        chunk(">", b"MThd", pack(">3H", 1, 1, 96)) + chunk(">", b"MTrk", notes),
    ]
