import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cyclebook
from cyclebook.devices.catalogue import load_catalogue
from cyclebook.formats.parsing import open_log
from cyclebook.reading.logs import read_files

STEPS = [["SP", 2, 0, 96, [2, 4], 1], ["PR", 2, 0, "auto_unroll_max_step$16"]]
HARDWARE = [-1, 16, 64, 32768, 4096, 512, 4, 32]
TASK = ['["scale", 96, "float32"]', "cuda -keys=cuda,gpu -arch=sm_75", HARDWARE, "llvm", 1, ["x"]]
WHEN = 1_700_000_000


def line(costs=(0.001, 0.003), error=0, task=TASK, when=WHEN, steps=STEPS, **style):
    return json.dumps({"i": [task, [[], steps]], "r": [costs, error, 1.5, when], "v": "v0.6"}, **style)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "tuning.json"

    def read(*lines):
        path.write_text("\n".join(lines), encoding="utf-8")
        [reading] = read_files(path, None, load_catalogue())
        return reading.rows.to_pylist(), reading.notes

    return read


def test_a_trial_fills_every_column(read):
    [row], notes = read(line())
    assert (row["tool"], row["kernel"], row["family"], row["status"]) == ("ansor", "scale", "scale", "ok")
    assert (row["duration_s"], row["samples"], row["min_s"], row["max_s"]) == (0.002, 2, 0.001, 0.003)
    assert row["workload"] == '{"args":[96,"float32"]}'
    assert json.loads(row["config"]) == {"steps": STEPS}
    assert json.loads(row["params"])["hardware"] == HARDWARE
    assert row["measured_at"] == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert row["metrics"] == [("build_and_measure_s", 1.5)]
    assert (row["record"], row["failure"], notes) == (line(), None, [])


@pytest.mark.parametrize("length", range(2, 7))
def test_each_version_gives_the_params_that_it_has(read, length):
    [row], _ = read(line(task=TASK[:length]))
    names = ["target", "hardware", "host_target", "layout_rewrite", "input_names"]
    assert json.loads(row["params"]) == dict(zip(names, TASK[1:length], strict=False))


def test_failures_are_named_and_have_no_time(read):
    rows, _ = read(line([1e10], 7), line([1e10], 42), line([0.5], 5), line([1e10]), line([]))
    kinds = ["run timeout", "error 42", "wrong answer", "no time recorded", "no time recorded"]
    assert [row["failure"] for row in rows] == kinds
    assert {(row["status"], row["duration_s"], row["samples"]) for row in rows} == {("failed", None, None)}


@pytest.mark.parametrize(
    ("target", "device", "source"),
    [
        ("cuda -model=v100", "V100", "log"),
        ("cuda -arch=sm_86 -model=unknown -max_num_threads=1024", "cuda -arch=sm_86", "target"),
        ("opencl -keys=mali,gpu -device=mali", "Mali", "target"),
        ("llvm -keys=cpu -mcpu=znver3", "llvm -mcpu=znver3", "target"),
        ("opencl -device=mali -model=board9", "board9", "log"),
        ("llvm -device=arm_cpu -model=board9", "board9 CPU", "log"),
    ],
)
def test_the_device_comes_from_the_target(read, target, device, source):
    [row], _ = read(line(task=[TASK[0], target]))
    assert (row["device"], row["device_source"]) == (device, source)


def test_spacing_does_not_change_the_config(read):
    steps = [*STEPS, ["PR", 1, 0, "two words"]]
    rows, _ = read(*(line(steps=steps, separators=(comma, ": ")) for comma in (", ", ",", " ,\t")))
    assert {row["config"] for row in rows} == {json.dumps({"steps": steps}, separators=(",", ":"))}


def test_a_paste_gives_its_records_and_counts_its_prose(read):
    rows, notes = read(
        "My paste", "", f"  1. {line()}", f"2:\t{line()},", f"# {line()}", "  3.  ", "[Log in]"
    )
    assert [(row["status"], row["record"]) for row in rows] == [("ok", line())] * 2
    assert notes == ["lines of other text skipped: 3 (the first is line 1)"]


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (line()[:-30], "cut off"),
        (line()[:3], "cut off"),
        (line()[40:], "lost its beginning"),
        (line().replace("0.003", "0.0?3"), "damaged"),
        (line([float("nan")]), "malformed"),
        (line(when=1e30), "$.r[3]"),
        (line(task=["[]", "llvm"]), "workload key"),
        (line(steps=7), "steps"),
        ('{"i": ' + "[" * 100_000, "nested"),
    ],
    ids=range(9),
)
def test_a_damaged_record_names_its_line(read, damaged, cause):
    rows, _ = read(line(), damaged, line())
    assert [row["status"] for row in rows] == ["ok", "malformed", "ok"]
    assert rows[1]["failure"].startswith("line 2: ")
    assert cause in rows[1]["failure"]


@given(st.integers(1, len(line()) - 1))
def test_a_record_glued_to_a_cut_off_one_is_read(read, cut):
    rows, _ = read(line()[:cut] + line([0.25]))
    assert [(row["status"], row["duration_s"]) for row in rows] == [("malformed", None), ("ok", 0.25)]


def test_the_run_starts_with_its_first_record(tmp_path):
    (path := tmp_path / "log").write_text(f"{line()[:60]}\n{line()}\n{line(when=WHEN + 60)}\n")
    with open_log(path, path.name, {}) as log:
        list(log.batches())
    assert log.source.facts.started == datetime.fromtimestamp(WHEN, UTC)


def test_autotvm_is_not_taken_for_ansor(tmp_path):
    (path := tmp_path / "log").write_text('{"i": ["llvm", "dense", [], {}], "r": [[0.1], 0, 1, 2], "v": 0.1}')
    with open_log(path, path.name, {}) as log:
        assert log.format is None or log.format.name != "ansor"


def test_joined_logs_keep_their_devices_apart(tmp_path):
    targets = ["cuda -arch=sm_70", "cuda -arch=sm_80"]
    (path := tmp_path / "log").write_text(
        "\ufeff".join(line(task=[TASK[0], t]) + "\n" for t in targets), "utf-8"
    )
    assert cyclebook.read(path)["device"].to_pylist() == targets
