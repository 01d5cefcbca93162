import pyarrow as pa
import pytest

from cyclebook.tables.columns import distinct, repeated
from cyclebook.tables.declaration import TEXT_MAP


def test_distinct_rows_stay_apart_however_many_columns_there_are():
    rows = pa.table({"first": [0, 1, 0, None, 1], **{f"c{n}": [5, 5, 6, 5, 5] for n in range(70)}})
    keys, codes = distinct(rows, rows.column_names)
    assert list(codes) == [0, 1, 2, 3, 1]
    assert [keys[code] for code in codes] == rows.to_pylist()


@pytest.mark.parametrize("count", [0, 3, 70_000])
def test_repeated(count):
    value = pa.scalar([("host", "a")], TEXT_MAP)
    assert repeated(value, count).to_pylist() == [[("host", "a")]] * count
