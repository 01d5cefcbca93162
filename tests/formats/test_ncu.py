from datetime import datetime
from pathlib import Path

import pytest

import cyclebook
from cyclebook.formats.launches import UNTIMED
from cyclebook.formats.parsing import open_log
from cyclebook.formats.text.delimited import reader

SAMPLES = Path(__file__).parent / "samples"
DETAILS = (SAMPLES / "ncu_long/details.csv").read_text()
TWELVE = (SAMPLES / "ncu_long/twelve_columns.csv").read_text()
RAW = (SAMPLES / "ncu_raw/raw.csv").read_text()


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "log").write_text(text)
        return cyclebook.read(tmp_path / "log").to_pylist()

    return read_text


def times(rows):
    return [row["duration_s"] for row in rows]


def test_a_launch_is_one_record_whatever_stands_above_the_header(read):
    step, norm = read(DETAILS)
    assert (step["family"], step["tool"], times([step, norm])) == ("heat::step", "ncu", [1.25e-3, 7.5e-6])
    assert step["workload"] == '{"grid":[40,25,1],"threads":256000}'
    assert step["config"] == '{"block":256,"block_shape":[32,8,1]}'
    assert step["params"] == '{"registers":38,"shared_bytes":1582}'
    assert (step["device"], step["device_source"]) == ("NVIDIA compute capability 8.6", "target")
    assert (step["device_index"], step["environment"]) == ("1", [("host", "rig-2")])


def test_metrics_compare_across_rows_with_different_units(read):
    step, norm = (dict(row["metrics"]) for row in read(DETAILS))
    assert norm == {
        "SM Frequency (hz)": 990.5e6,
        "Elapsed Cycles (cycle)": 7429,
        "Memory Throughput (byte/s)": 820.25e6,
    }
    assert [step[name] for name in norm] == [1.41e9, 1_762_500, 310.75e9]
    assert step["Memory Throughput (%)"] == 44.5


def test_fifteen_columns_read_as_twenty_do(read):
    lines = [line for line in DETAILS.splitlines() if "SOLBottleneck" not in line]
    fifteen = "".join(line.removesuffix(',""').partition(',"Rule Name"')[0] + "\n" for line in lines)
    assert read(fifteen) == read(DETAILS)


def test_twelve_columns_give_sizes_as_metrics_and_two_times_count_once(read):
    rows = read(TWELVE)
    assert times(rows) == [5.12e-6, 6.4e-6]
    assert (rows[0]["workload"], rows[0]["config"]) == ('{"threads":131072}', '{"block":64}')
    with open_log(SAMPLES / "ncu_long/twelve_columns.csv", "log", {}) as log:
        list(log.batches())
    assert log.source.facts.started == datetime(2021, 3, 9, 6, 30)


@pytest.mark.parametrize("text", [DETAILS, TWELVE, "".join(TWELVE.splitlines(True)[:6]), RAW])
def test_joined_logs_keep_their_launches_apart(read, text):
    assert read(text * 2) == [row | {"position": place} for place, row in enumerate(read(text) * 2, 1)]


def test_rows_sorted_by_metric_give_the_same_launches(read):
    header, *lines = TWELVE.splitlines(True)
    rows = read(header + "".join(sorted(lines, key=lambda line: line.split(",")[9])))
    assert [(row["duration_s"], row["workload"]) for row in rows] == [
        (5.12e-6, '{"threads":131072}'),
        (6.4e-6, '{"threads":131072}'),
    ]


def test_a_launch_may_span_blocks(read, monkeypatch):
    whole = read(DETAILS)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 300)
    assert read(DETAILS) == whole


def test_a_launch_with_no_time_keeps_its_counters(read):
    _, norm = read(DETAILS.replace('"Duration","us"', '"Idle","us"'))
    assert (norm["status"], norm["failure"], norm["kernel"]) == ("malformed", UNTIMED, "norm")
    assert dict(norm["metrics"])["Idle (s)"] == 7.5e-6


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ('"cycle","7.5"', "the duration's unit is 'cycle', which is no unit of time"),
        ('"ns","7.500"', "7.500 ns may have decimals or thousands: save it without thousands separators"),
        ('"us","n/a"', "the duration is missing"),
        ('"us","soon"', "Metric Value is 'soon', which is not a number"),
    ],
)
def test_a_time_that_cannot_be_read_names_its_line(read, cells, cause):
    rows = read(DETAILS.replace('"us","7.5"', cells))
    assert [row["failure"] for row in rows] == [None, f"line 17: {cause}"]


def test_the_raw_page_takes_units_from_its_second_row(read):
    raw, long = read(RAW), read(DETAILS)
    for column in ("kernel", "workload", "config", "duration_s", "device_index"):
        assert [row[column] for row in raw] == [row[column] for row in long]
    assert "A40" in raw[0]["device"]
    assert dict(raw[1]["metrics"]) == {"dram__bytes.sum": 10_000, "launch__registers_per_thread": 16}


def test_a_raw_header_in_capitals_gives_the_same_rows(read):
    title, header, *rest = RAW.splitlines(True)
    assert read(title + header.upper() + "".join(rest)) == read(RAW)


def test_a_device_number_saved_with_a_point_is_no_name(read):
    assert read(DETAILS.replace('"1","8.6"', '"1.0","8.6"')) == read(DETAILS)


def test_one_damaged_cell_does_not_split_a_launch(read):
    assert times(read(DETAILS.replace('"8.6"', '""', 1))) == [1.25e-3, 7.5e-6]


def test_a_raw_page_without_its_units_is_not_guessed_at(read):
    rows = read("".join(line for line in RAW.splitlines(True) if "usecond" not in line))
    assert rows[0]["failure"] == "line 3: the row of units under the header is missing"
    assert times(rows) == [None, None]


def test_a_short_last_row_needs_no_line_end(tmp_path):
    (tmp_path / "details.csv").write_text(DETAILS.rstrip("\n"))
    assert cyclebook.read(tmp_path / "details.csv") == cyclebook.read(SAMPLES / "ncu_long/details.csv")
