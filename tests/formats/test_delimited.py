"""The shared table reader, on tables as people save and damage them."""

import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebook.errors import LogError
from cyclebook.formats import Source
from cyclebook.formats.text.delimited import Layout, blocks, read_delimited, reader

LAYOUT = Layout(
    columns={"name": "kernelname", "size": "size", "time": "time", "begin": "begin", "end": "end"},
    required=("name", "size"),
    integers=("size", "begin", "end"),
)
HEADER = "Size,KernelName,Time\n"
ROWS = '4096,"f<a, b>",1500.25\n2500000,g,3.5\n'
CLEAN = [("f<a, b>", 4096, 1500.25), ("g", 2500000, 3.5)]


@pytest.fixture(scope="module", params=[1, 40, 1 << 20], ids=lambda size: f"blocks of {size}")
def read(request, tmp_path_factory):
    """Each row's values, or else its failure. Small blocks put a boundary at every line."""
    path = tmp_path_factory.mktemp("table") / "log"

    def read_text(text, layout=LAYOUT):
        path.write_bytes(text.encode())
        source = Source(path, "log")
        read_text.facts, found = source.facts, []
        for cells in read_delimited(source, layout):
            read_text.header = cells.header
            time = cells.interval("begin", "end")[1] if "end" in cells.header else cells.numbers("time")
            rows = cells.records(
                {"kernel": cells.text("name"), "samples": cells.integers("size"), "cycles": time}
            )
            found += [row.get("failure") or tuple(row.values())[:3] for row in rows.to_pylist()]
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", request.param)
        yield read_text


SAVED = {
    "clean": HEADER + ROWS,
    "no final line end": HEADER + ROWS.rstrip(),
    "old Mac line ends": (HEADER + ROWS).replace("\n", "\r"),
    "semicolons": "sep=;\nSize;KernelName;Time\n4.096;f<a, b>;1.500,25\n2.500.000;g;3,5\n",
    "tabs": "Size\tKernelName\tTime\n4\u202f096\tf<a, b>\t1 500,25\n2500000\tg\t3,5\n",
    "thousands": HEADER + '"4,096","f<a, b>","1,500.25"\n"2,500,000",g,3.5\n',
    "spaces and case": ' SIZE , kernel name,time \n4096, "f<a, b>", 1500.25\n2500000.0, g ,3.5\n',
    "other columns": ',Time,Note,KernelName,Size\n0,1500.25,"two\nlines","f<a, b>",4096\n1,3.5,,g,2500000\n',
    "blank rows": HEADER + "\n,,\n" + ROWS.replace("\n", "\n \n"),
    "trailing delimiters": HEADER + ROWS.replace("\n", ",,\n"),
    "remarks": HEADER + "# warm-up done\n" + ROWS + "Finished in 3 s\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_gives_the_clean_rows(read, text):
    assert read(text) == CLEAN


def test_text_above_the_header_is_the_title_and_text_below_is_noted(read):
    assert read('Nightly on card 7,,\n\nsays "hello\n' + HEADER + ROWS + "bye\n") == CLEAN
    assert read.facts.title == 'Nightly on card 7\nsays "hello'
    assert read.facts.notes == ["line 7 is no row of the table, and was skipped: bye"]


@pytest.mark.parametrize("joint", ["\n", "", "\ufeff", "\n\ufeff", "\nsecond run\n\n"])
@pytest.mark.parametrize(
    "second",
    [HEADER + ROWS, 'Time,KernelName,Size\n1500.25,"f<a, b>",4096\n3.5,g,2500000\n', SAVED["semicolons"][6:]],
)
def test_files_joined_with_cat(read, joint, second):
    assert read(HEADER + ROWS.rstrip() + joint + second) == CLEAN * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("8,h", "it has 2 cells, but the header has 3"),
        ("8,h<a, b>,1.5", "it has 4 cells, but the header has 3"),
        ('8,"h<a', "a quoted cell is cut off"),
        ('8,"h9,"k",1.5', "a quoted cell is cut off"),
        ("8,h,fast", "Time is 'fast', which is not a number"),
        ("8,h,inf", "Time is 'inf', which is not a number"),
        ("8.5,h,1", "Size is not a whole number"),
        ("3.35544E+07,h,1", "Size is '3.35544E+07', whose last digits are lost"),
        (f"{2**64},h,1", f"Size is '{2**64}', which is too large"),
    ],
)
def test_a_bad_row_is_malformed_in_its_place(read, line, cause):
    found = read(f"{HEADER}{ROWS}\n{line}\n{ROWS}")
    assert found.pop(2).startswith(f"line 5: {cause}")
    assert found == CLEAN * 2


def test_missing_cells_are_null(read):
    assert read(HEADER + "None,h,\n7,h,n/a\n") == [("h", None, None), ("h", 7, None)]


def test_a_number_that_may_be_read_two_ways_is_refused(read):
    [failure] = read("Size;KernelName;Time\n8;h;1.250\n")
    assert failure.startswith("line 2: Time is '1.250', which may have decimals or thousands")


def test_a_cut_off_last_line(read):
    assert read(HEADER + ROWS + "8,h")[2:] == ["line 4: cut off: it has 2 cells, but the header has 3"]
    assert read(HEADER + ROWS + "8,h,")[2:] == ["line 4: cut off in Time"]
    clocks = "Size,KernelName,End,Begin\n1,k,500000000000009,500000000000001\n1,k,500000000000029,5000"
    assert read(clocks) == [("k", 1, 8), "line 3: cut off in Begin"]
    assert read(HEADER + ROWS + "8,h,1")[2:] == [("h", 8, 1)]
    assert read.facts.notes == ["line 4 has no line end, so its Time may be cut short"]


@pytest.mark.parametrize(
    "clocks", ["7.2031E+14,7.2031E+14", "1700000000123450000,1700000000123470000"], ids=["exponent", "zeros"]
)
def test_clocks_rounded_by_a_spreadsheet_are_refused(read, clocks):
    [failure] = read(f"Size,KernelName,Begin,End\n1,k,{clocks}\n")
    assert "spreadsheet" in failure


def test_two_columns_of_one_name_must_agree(read):
    found = read("Size,KernelName,Time,time\n1,k,2,2\n1,k,2,3\n")
    assert found == [("k", 1, 2), "line 3: the two columns named Time disagree"]


def test_unit_rows_short_rows_and_other_tables(read):
    layout = replace(LAYOUT, unit_row=True, short_rows=True, other_table="devicecount.*")
    text = HEADER + "B,,us\n" + ROWS + "9,h\nDevice,Count,Total\n1,2,3\n"
    assert read(text, layout) == [*CLEAN, ("h", 9, None)]
    assert read.header.unit("time") == "us"
    assert read.facts.notes == ["line 6 begins a table of something else, which was skipped"]


def test_a_column_written_without_quotes(read):
    assert read(HEADER + ROWS.replace('"', ""), replace(LAYOUT, unquoted="name")) == CLEAN


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_LINE", 100)
    with pytest.raises(LogError, match="has over 100 characters"):
        read(HEADER + "7" * (1 << 21))


names = st.text('kx<>,;" \n', max_size=8).map(lambda text: f"k{text}k")
tables = st.lists(
    st.tuples(names, st.integers(0, 2**62), st.integers(0, 10**6).map(lambda n: n / 4)), max_size=8
)


@given(tables, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_what_a_csv_writer_wrote_is_read_back(read, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("KernelName", "Size", "Time"), *rows])
    assert read(text.getvalue()) == rows


@given(st.integers(1, len(ROWS) - 1))
def test_a_line_cut_anywhere_costs_no_other_row(read, length):
    found = read(HEADER + ROWS + ROWS[:length] + "\n" + ROWS)
    assert found[:2] == found[-2:] == CLEAN
    assert len(found) == 4 + len(ROWS[:length].splitlines())


def test_earlier_rows_settle_a_number_that_may_be_read_two_ways(read):
    assert read(HEADER + '8,h,"2,5"\n8,h,"1,250"\n') == [("h", 8, 2.5), ("h", 8, 1.25)]
    assert read(HEADER + '8,h,"1,250"\n') == [("h", 8, 1250)]
    assert read.facts.notes == ["commas in numbers were read as thousands separators"]
