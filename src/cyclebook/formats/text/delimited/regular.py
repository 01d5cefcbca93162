"""The fast path: Arrow parses a block of text in which every line is exactly one row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cyclebook.formats.text.delimited.header import Header, Layout
from cyclebook.formats.text.delimited.numbers import MISSING, is_number

_ENCODED = pa.dictionary(pa.int32(), pa.string())
_PIECE_BYTES = 1 << 19


def regular_columns(data: bytes, header: Header, layout: Layout) -> dict[int, pa.Array] | None:
    """The columns to be read, by place, or nothing if any line needs a closer look."""
    lines = _count_lines(data)
    types = dict.fromkeys(header.read_places, pa.string())
    integers = {place: pa.int64() for column in layout.integers for place in header.places.get(column, ())}
    encoded = {place: _ENCODED for column in layout.repetitive for place in header.places.get(column, ())}
    table = _parse(data, header, types | integers | encoded) or _parse(data, header, types)
    # Arrow passes over blank lines, and lets an open quote run on into the next.
    if not table or len(table) != lines:
        return None
    columns = {int(name): table[name].combine_chunks() for name in table.column_names}
    for place in encoded:
        if columns[place].type == _ENCODED and not _are_plain(columns[place].dictionary.to_pylist()):
            columns[place] = columns[place].dictionary_decode()
    texts = {place: column for place, column in columns.items() if column.type == pa.string()}
    # It also forgives a broken quote, and leaves it in the cell.
    if any(b'"' in bytes(column.buffers()[2] or b"") for column in texts.values()):
        return None
    # A column of nothing but numbers shows that no line is a header, a remark or an empty row.
    if not any(column.type == pa.int64() for column in columns.values()) and not any(
        map(_all_numbers, texts.values())
    ):
        return None
    return columns | {place: pc.utf8_trim_whitespace(column) for place, column in texts.items()}


def _count_lines(data: bytes) -> int:
    # Several times quicker than `bytes.count`, as long as each piece fits in the processor's cache.
    values = np.frombuffer(data, np.uint8)
    pieces = (values[start : start + _PIECE_BYTES] for start in range(0, len(values), _PIECE_BYTES))
    return sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)


def _parse(data: bytes, header: Header, types: dict[int, pa.DataType]) -> pa.Table | None:
    wanted = {str(place): kind for place, kind in types.items()}
    names = [str(place) for place in range(len(header.names))]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # A thread for each block keeps the cores busier than Arrow's threads within one.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter),
            pyarrow.csv.ConvertOptions(
                include_columns=list(wanted), column_types=wanted, null_values=[], check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None


def _are_plain(texts: list[str]) -> bool:
    return all(text == text.strip() and '"' not in text and text not in MISSING for text in texts)


def _all_numbers(texts: pa.Array) -> bool:
    if not is_number(texts[0].as_py()):
        return False
    return not pc.match_substring_regex(texts, r"^-?[0-9][0-9.,]*$").false_count
