"""Blocks of bytes hold the same text as a file opened as text."""

from hypothesis import given
from hypothesis import strategies as st

from cyclebook.formats import Source
from cyclebook.formats.text.delimited.blocks import open_blocks

PIECES = [b"a", b"\n", b"\r", b"\r\n", b"\xff", b"\xe2\x82", "µ€".encode(), "\ufeff".encode()]


@given(st.lists(st.sampled_from(PIECES)), st.integers(0, 9))
def test_blocks_are_whole_lines_of_the_text(tmp_path_factory, pieces, size):
    path = tmp_path_factory.getbasetemp() / "blocks"
    path.write_bytes(b"".join(pieces))
    with open_blocks(path) as text:
        blocks = list(iter(lambda: text.read(size, 0), b""))
    assert b"".join(blocks).decode() == Source(path, "log").head
    assert all(block.endswith(b"\n") for block in blocks[:-1])
