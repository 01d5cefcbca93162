"""AMD's formats. The samples are views of one made-up run."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

import cyclebook
from cyclebook.formats.launches import UNTIMED
from cyclebook.formats.parsing import open_log
from cyclebook.formats.rocprof.hardware import model_name

SAMPLES = Path(__file__).parent / "samples"
BLUR = "void blur::rows<pixel<float, 4>, 16>(float const*, float*)"
LONG = "Dispatch_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value"
SUMMARY = "Name,Calls,TotalDurationNs,AverageNs,Percentage"


@pytest.fixture
def write(tmp_path):
    def write_lines(*lines, name="log"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return write_lines


@pytest.fixture
def rocpd(tmp_path):
    def build(changes=""):
        with closing(sqlite3.connect(tmp_path / "results.db")) as database:
            script = (SAMPLES / "rocpd/results.sql").read_text()
            database.executescript(f"PRAGMA synchronous = OFF; {script} {changes}")
        return tmp_path / "results.db"

    return build


def read(path, *columns):
    rows = cyclebook.read(SAMPLES / path).to_pylist()
    return [tuple(row[column] for column in columns) for row in rows]


def facts_of(path):
    with open_log(SAMPLES / path, "sidecar", {}) as log:
        list(log.batches())
    return log.source.facts, log.problem


def test_a_launch_is_the_same_in_every_view(rocpd):
    shaped = ["rocprof_kernel_trace/7301_kernel_trace.csv", rocpd()]
    flat = ["rocprof_dispatches/v2.csv", "rocprof_counters/7301_counter_collection.csv"]
    for view in shaped + flat:
        assert read(view, "kernel", "start_ns", "duration_s", "device_index", "tool") == [
            ("clear_tiles", 161803398874989, 7211e-9, "2", "rocprof"),
            (BLUR, 161803399000017, 125005e-9, "2", "rocprof"),
        ]
        clear, blur = read(view, "workload", "config")
        assert clear == ('{"threads":65536}', '{"block":64}')
        if view in shaped:
            assert blur == ('{"grid":[16,8,1],"threads":32768}', '{"block":256,"block_shape":[32,8,1]}')
        else:
            assert blur == ('{"threads":32768}', '{"block":256}')
        assert read(view, "params")[1][0].startswith(
            '{"accumulator_registers":4,"registers":40,"scalar_registers":24,'
            '"scratch_bytes":12,"shared_bytes":2048'
        )


def test_only_counters_are_metrics():
    assert read("rocprof_dispatches/v2.csv", "metrics")[1] == ([("SQ_WAVES", 512)],)
    _, blur = read("rocprof_counters/7301_counter_collection.csv", "metrics")
    assert blur == ([("SQ_WAVES", 512), ("FETCH_SIZE", 515.25)],)


def test_times_in_scientific_notation_are_lost_not_zero(write):
    log = write("Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp", "1,k,4.2031E+14,4.2031E+14")
    [(status, duration, failure)] = read(log, "status", "duration_s", "failure")
    assert (status, duration) == ("malformed", None)
    assert "Start_Timestamp is '4.2031E+14', whose last digits are lost" in failure


def test_21_names_over_19_fields_are_not_guessed_at(write):
    names = ["Index", "KernelName", *(f"C{number}" for number in range(17)), "BeginNs", "EndNs"]
    log = write(",".join(names), ",".join(["0", "k", *map(str, range(17))]))
    assert read(log, "duration_s", "failure") == [(None, "line 2: it has 19 cells, but the header has 21")]


def test_rows_of_two_processes_written_into_each_other_are_malformed(write):
    header = "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp"
    log = write(header, "1,k,100,130", "2,k,21,k,105,145", "00,260", "2,k,300,350")
    assert read(log, "duration_s") == [(30e-9,), (None,), (None,), (50e-9,)]


def test_anybodys_table_of_kernels_is_not_claimed(write):
    with open_log(write("index,kernel_name,grid_size,time_ms", "0,k,64,1.5"), "log", {}) as log:
        assert log.format is None or log.format.tool != "rocprof"


def test_counters_fold_by_process_and_dispatch_in_any_order(write):
    log = write(LONG, "1,70,k,A,1", "1,71,k,A,2", "2,70,k,A,3", "1,70,k,B,4", "1,71,k,B,5")
    assert read(log, "metrics", "failure") == [
        ([("A", 1), ("B", 4)], UNTIMED),
        ([("A", 2), ("B", 5)], UNTIMED),
        ([("A", 3)], UNTIMED),
    ]


def test_each_pass_is_a_launch_even_when_one_is_wild_or_short(write):
    rows = ["0,1,k,A,1,100,130", "1,1,k,A,2,200,231", "0,1,k,B,3,500,9500", "0,1,k,C,4,500,9500"]
    assert read(write(f"{LONG},Start_Timestamp,End_Timestamp", *rows), "duration_s", "metrics") == [
        (30e-9, [("A", 1)]),
        (31e-9, [("A", 2)]),
        (9e-6, [("B", 3), ("C", 4)]),
    ]


def test_instances_add_up_but_a_file_joined_to_itself_does_not(write):
    lines = [LONG, "1,7,k,A,1", "1,7,k,A,2", "1,7,k,B,5"]
    assert read(write(*lines), "metrics") == read(write(*lines * 2), "metrics") == [([("A", 3), ("B", 5)],)]


def test_a_launch_folds_across_blocks_and_damaged_rows_stay_apart(write, monkeypatch):
    monkeypatch.setattr("cyclebook.formats.text.delimited.reader.BLOCK_BYTES", 12)
    log = write(LONG, "1,7,k,A,1", "2,7,k,A,2", "1,7,k,B,x", "1,7,k,C,y", "1,7,k,D,3", "2,7,k,D,4")
    assert read(log, "metrics", "failure") == [
        ([("A", 1), ("D", 3)], UNTIMED),
        ([("A", 2), ("D", 4)], UNTIMED),
        ([], "line 4: Counter_Value is 'x', which is not a number"),
        ([], "line 5: Counter_Value is 'y', which is not a number"),
    ]


def test_a_summary_gives_the_unrounded_mean():
    blur, _ = read(
        "rocprof_summary/7301_kernel_stats.csv", "kernel", "samples", "duration_s", "min_s", "max_s"
    )
    assert blur == (BLUR, 3, 375016 / 3 / 1e9, 124100e-9, 125911e-9)


def test_a_summary_with_unquoted_names_barriers_and_totals(write):
    log = write(
        SUMMARY, f"{BLUR} [clone .kd],2,9,4,9.0", "<barrier packet>,1,91,91,91.0", "Total,3,100,33,100"
    )
    assert read(log, "kernel", "duration_s") == [(BLUR, 4.5e-9), (None, None)]


def test_a_summarys_average_must_fit_its_total(write):
    assert read(write(SUMMARY, "k,2,900,45,100"), "failure") == [
        ("line 2: AverageNs is not TotalDurationNs over Calls",)
    ]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a_kernel_stats.csv", ["hipMemcpyAsync", "hipInit", "__hipRegisterFunction"]),
        ("log", ["hsa_signal_wait_scacquire"]),
        ("log", ["CopyHostToDevice", "MEMORY_COPY_DEVICE_TO_HOST"]),
        ("log", ["HIP_API", "KERNEL_DISPATCH", "MEMORY_COPY"]),
        ("7_marker_api_stats.csv", ["my range"]),
        ("results.copy_stats.csv", ["anything"]),
    ],
)
def test_other_summaries_hold_no_kernels(write, name, rows):
    with pytest.raises(cyclebook.LogError, match="holds no records"):
        cyclebook.read(write(SUMMARY, *(f"{row},1,5,5,1" for row in rows), name=name))


def test_kernels_may_be_named_like_api_calls(write):
    names = ["hipAdd", "hipMemsetKernel(int*)", "ncclDevKernel_Generic"]
    log = write(SUMMARY, *(f"{name},1,5,5,1" for name in names), name="copy_kernel_stats.csv")
    assert read(log, "kernel") == [(name,) for name in names]


def test_rocpd_names_its_device_and_keeps_its_secrets(rocpd):
    rows = cyclebook.read(rocpd()).to_pylist()
    assert {(row["device"], row["device_source"]) for row in rows} == {("MI210", "log")}
    assert "made-up" not in str(rows)


def test_rocpd_with_only_a_target_is_a_guess(rocpd):
    log = rocpd("UPDATE rocpd_info_agent SET product_name = 'AMD Radeon Graphics', extdata = '';")
    assert read(log, "device", "device_source")[0] == ("MI200", "target")


def test_rocpd_counters_add_up_over_instances(rocpd):
    log = rocpd("INSERT INTO rocpd_pmc_event VALUES ('a1', 22, 1, 500.0), ('a1', 22, 1, 12.0);")
    assert read(log, "duration_s", "metrics") == [(7211e-9, []), (125005e-9, [("SQ_WAVES", 512)])]


def test_a_dispatch_inside_another_keeps_its_own_length(rocpd):
    log = rocpd(
        "UPDATE rocpd_kernel_dispatch_a1 SET start = start + 130000, end = end + 130000 WHERE id = 1;"
    )
    assert read(log, "duration_s") == [(7211e-9,), (125005e-9,)]


def test_a_dispatch_of_an_unlisted_kernel_is_not_dropped(rocpd):
    log = rocpd("DELETE FROM rocpd_info_kernel_symbol WHERE id = 11;")
    assert read(log, "failure") == [("dispatch 1: kernel_name is missing",), (None,)]


def test_agent_info_names_devices_as_traces_count_them(write):
    sample = SAMPLES / "rocprof_agent_info/7301_agent_info.csv"
    mi210 = "AMD Instinct MI210"
    assert facts_of(sample)[0].devices == {"1": "MI250X", "GPU 0": "MI250X", "2": mi210, "GPU 1": mi210}
    header, cpu, _, gpu = sample.read_text().splitlines()
    assert facts_of(write(header, cpu, gpu))[0].devices == {"2": mi210, "GPU 0": mi210, "": mi210}
    facts, problem = facts_of(write(header, cpu.replace('"CPU"', "G"), gpu))
    assert (facts.devices, problem) == ({}, "the type of agent 0 is 'G', neither CPU nor GPU")


@pytest.mark.parametrize(
    ("reported", "model"),
    [
        (("", "gfx942", None), None),
        (("AMD Radeon Graphics", "gfx1100", 96), "gfx1100 (96 CU)"),
        (("AMD Instinct MI250X/MI250", "gfx90a", 110), "MI250X"),
        (("mi200", "gfx90a", 104), "MI200"),
        (("AMD Instinct MI325X", "gfx942", 304), "AMD Instinct MI325X"),
    ],
)
def test_a_target_alone_is_no_model(reported, model):
    assert model_name(*reported) == model


def test_sysinfo_in_both_layouts():
    new, _ = facts_of("rocprof_sysinfo/sysinfo.csv")
    assert (new.devices, new.started) == ({"": "MI300X_A1"}, datetime(2025, 2, 5, 5, 15, 7, tzinfo=UTC))
    assert new.environment == {"host": "bench-7", "rocm": "6.3.1-48", "driver": "6.8.5"}
    old, _ = facts_of("rocprof_sysinfo/sysinfo_2022.csv")
    assert (old.devices, old.started) == ({"": "MI200"}, datetime(2022, 8, 1, 6, 5, 4))


def test_sysinfo_says_what_it_cannot_use(write):
    header = "workload_name,date,gpu_soc,name"
    facts, _ = facts_of(write(header, "a,01/02/2024,gfx908,mi100"))
    assert (facts.started, facts.notes) == (
        None,
        ["its date, '01/02/2024', is in no known form, and was not used"],
    )
    facts, problem = facts_of(write(header, "a,,gfx908,mi100", "a,,gfx90a,mi200"))
    assert (facts.devices, problem) == ({}, "it describes several devices: mi100, mi200")
    assert facts_of(write(header, "a,7,gfx908"))[1] == "line 2: it has 3 cells, but the header has 4"


def test_roofline_is_in_units_of_one():
    assert facts_of("rocprof_roofline/roofline.csv")[0].ceilings == {
        "memory_bytes_per_s": 1310.5e9,
        "fp32_flop_per_s": 20500.25e9,
        "fp64_flop_per_s": 19100.5e9,
        "matrix_int8_op_per_s": 151000.5e9,
    }
