"""Reads a text file in blocks of whole lines, as bytes: decoding them only to encode them again is slow."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from cyclebook.errors import LogError
from cyclebook.formats.limits import LONGEST_LINE

_LAST_ASCII = 127


def read_line(text: TextIO, lines_before: int) -> str:
    """The next line. One past the limit is refused before the rest of it is read."""
    line = text.readline(LONGEST_LINE + 1)
    if len(line) > LONGEST_LINE and not line.endswith("\n"):
        raise LogError(f"a line after line {lines_before} has over {LONGEST_LINE:,} characters")
    return line


def bounded_lines(text: TextIO) -> Iterator[str]:
    return takewhile(bool, (read_line(text, before) for before in count()))


class Blocks:
    """Gives the same text as `Source.open_text`: valid UTF-8, with no byte-order mark and Unix line ends."""

    def __init__(self, stream: BinaryIO, lookahead: TextIO) -> None:
        self._stream, self._lookahead = stream, lookahead
        if stream.read(len(BOM_UTF8)) != BOM_UTF8:
            stream.seek(0)

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int) -> None:
        self._stream.seek(offset)

    def read(self, size: int, lines_before: int) -> bytes:
        """The next `size` bytes, and the rest of the line that they end in."""
        # Finding the end first saves joining two pieces, which would copy the block.
        self._lookahead.seek(self._stream.tell() + size)
        rest = read_line(self._lookahead, lines_before).encode(errors="surrogateescape")
        block = self._stream.read(size + len(rest))
        if np.frombuffer(block, np.uint8).max(initial=0) > _LAST_ASCII:
            block = block.decode(errors="replace").encode()
        return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


@contextmanager
def open_blocks(path: Path) -> Iterator[Blocks]:
    with (
        path.open("rb") as stream,
        path.open(encoding="utf-8", errors="surrogateescape", newline="") as lookahead,
    ):
        yield Blocks(stream, lookahead)
