import json
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclebook
from cyclebook.formats.text import json_cursor, json_document

TEXT = (Path(__file__).parent / "samples/kineto/trace.json").read_text()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("traces") / "trace.json"

    def read(text):
        path.write_bytes(text.encode(errors="surrogateescape"))
        return cyclebook.read(path).to_pylist()

    return read


def edited(old, new):
    assert old in TEXT
    return TEXT.replace(old, new)


def test_only_kernels_are_read_with_their_launches(read):
    scale, gemm = read(TEXT)
    assert (scale["family"], scale["device"], scale["device_index"]) == ("demo::scale", "Made-up GPU A", "0")
    assert (scale["start_ns"], scale["duration_s"]) == (86_400_000_100_251, 12.625e-6)
    assert (scale["workload"], scale["config"]) == ('{"grid":[30,2,1],"threads":3840}', '{"block":64}')
    assert scale["params"] == '{"registers":24,"shared_bytes":512}'
    assert dict(scale["metrics"]) == {"blocks_per_sm": 1.875, "occupancy_percent": 40}
    assert scale["measured_at"] == datetime(2026, 1, 2, tzinfo=UTC)
    assert dict(scale["environment"]) == {"driver": "12040"}
    assert (gemm["device"], gemm["workload"], gemm["duration_s"]) == ("Made-up GPU B", "{}", 250.5e-6)


def test_an_old_trace_keeps_every_digit_of_its_clock_and_its_zero_times(read):
    event = (
        '{"ph": "X", "cat": "Kernel", "name": "k", "tid": "stream 7", "ts": 1767225600000000.987, "dur": 0}'
    )
    [row] = read(f'{{"traceEvents": [{event}]}}')
    assert (row["start_ns"], row["duration_s"], row["status"]) == (1_767_225_600_000_000_987, 0, "ok")
    assert row["measured_at"] == datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("order", [sorted, reversed])
def test_the_order_of_keys_changes_nothing(read, order):
    trace = json.loads(TEXT, object_hook=lambda found: {key: found[key] for key in order(found)})
    assert read(json.dumps(trace)) == read(TEXT)


def test_a_generic_name_is_only_a_target(read):
    rows = read(edited("Made-up GPU A", "AMD Radeon Graphics"))
    assert [row["device_source"] for row in rows] == ["target", "log"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.875", "1,875"),
        ("12.625", "12,625"),
        ('"correlation": 5', '"warps per SM": inf'),
        ('"correlation": 5', '"warps per SM": NaN'),
        ("train.py(9): step", 'say "hi" {"a": 1}'),
        ("train.py(9): step", r"C:\Users\me\train.py"),
        ("train.py(9): step", "\udcff\x01"),
        ("simulated.json", r"C:\Users\me\simulated.json"),
        ('"forward"', '"for"ward"'),
        ('"simulated"', '"simu"lated"'),
    ],
)
def test_the_writers_faults_cost_no_kernel(read, old, new):
    assert read(edited(old, new)) == read(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("demo::scale", 'demo"scale', "line 8, column 3: the JSON is damaged"),
        (', "dur": 12.625', "", "kernel 1: dur is missing"),
        ("86400000100.251", "1e300", "kernel 1: ts is"),
        ("[30,2,1]", '"wide"', "grid"),
    ],
)
def test_a_damaged_kernel_costs_only_itself(read, old, new, cause):
    damaged, gemm = read(edited(old, new))
    assert (damaged["status"], damaged["duration_s"]) == ("malformed", None)
    assert cause in damaged["failure"]
    assert gemm == read(TEXT)[1]


@given(st.integers(TEXT.index("process_name"), len(TEXT) - 3))
def test_a_cut_is_reported_in_whichever_event_it_falls(read, cut):
    assert read(TEXT[:cut])[-1]["status"] == "malformed"


def test_joined_traces_keep_their_own_devices_and_dates(read):
    rows = read(TEXT + edited("GPU A", "GPU C").replace("1767225600", "1767312000"))
    assert [(row["device"][-1], row["measured_at"].day) for row in rows[::2]] == [("A", 2), ("C", 3)]


def test_a_trace_of_the_host_alone_holds_no_records(read):
    with pytest.raises(cyclebook.LogError, match="kineto, but holds no records"):
        read(edited('"kernel"', '"cpu_op"'))


@given(st.integers(1, 900), st.integers(1, 900), st.lists(st.sampled_from("kfhHK"), max_size=30))
def test_every_kernel_is_accounted_for_wherever_the_text_is_divided(read, window, stretch, kinds):
    shapes = {
        "k": '"kernel", "name": "a},{b", "dur": 2.5, "args": {"list": [{"a": 1}, {"a": 2}]}',
        "f": '"kernel", "name": "french", "dur": 2,5',
        "K": '"kernel", "name": "bro"ken", "dur": 2.5',
        "h": '"cpu_op", "name": "host", "dur": 9',
        "H": '"cpu_op", "name": "ho"st", "dur": 9',
    }
    kinds = ["k", *kinds]
    events = ",\n".join(f'{{"ph": "X", "ts": {n}, "cat": {shapes[kind]}}}' for n, kind in enumerate(kinds))
    with (
        patch.object(json_cursor, "WINDOW_CHARACTERS", window),
        patch.object(json_document, "STRETCH_CHARACTERS", stretch),
    ):
        rows = read(f'{{"schemaVersion": 1, "traceEvents": [{events}]}}')
    assert [(row["start_ns"], row["duration_s"]) for row in rows] == [
        (None, None) if kind == "K" else (n * 1000, 2.5e-6) for n, kind in enumerate(kinds) if kind in "kfK"
    ]
