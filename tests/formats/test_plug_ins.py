"""The worked example of the docs, installed through a real entry point."""

import re
from pathlib import Path

import pytest
from farm import dispatches

import cyclebook
from cyclebook.errors import SettingsError
from cyclebook.formats.registry import formats

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/adding-a-format.md").read_text(), re.S
)[1]


def reparsed(farm):
    return [parsed.name for parsed in farm.stages.plan().parsed]


def test_a_new_or_fixed_parser_reads_again_only_the_files_that_it_affects(farm, install):
    farm.put("2025-01-01/laps.txt", "# stopwatch\nlap gemm 512 41.5us\nlap gemm 1024 17\n")
    farm.put("2025-01-01/results.csv", dispatches(100))
    farm.put("2025-01-02/results.csv", dispatches(200))
    farm.build()

    install(EXAMPLE)
    assert reparsed(farm) == ["laps.txt"]
    assert farm.build() == ["2025-01-01"]
    assert farm.rows("select kernel, duration_s from measurements where tool = 'stopwatch'") == [
        ("gemm", 41.5e-6)
    ]
    assert farm.value("select reason from quarantine") == "line 3: the time has no unit"

    install(EXAMPLE.replace("version=1", "version=20").replace("/ 1e6", "/ 1e3"))
    assert reparsed(farm) == ["laps.txt"]
    assert farm.build() == ["2025-01-01"]
    assert farm.value("select duration_s from measurements where tool = 'stopwatch'") == 41.5e-3


LAPS = "# stopwatch\n" + "".join(f"lap gemm {size} {size}us\n" for size in range(100, 1100, 100))


def test_a_plug_ins_features_and_bound_are_used_and_one_version_renews_them(farm, install):
    install(EXAMPLE)
    farm.put("2025-01-01/v100/laps.txt", LAPS + "lap gemm 8192 1us\n")
    farm.build()
    assert "at least 1.1 TFLOP" in farm.value("select reason from quarantine")
    query = "select least_flop, features['tiles'], features['odd'], error from features order by 1"
    assert farm.rows(query)[0] == (2e6, 4, None, None)
    assert "tiles" in farm.stages.fit_models().reconsidered[0]["features"]

    more = '{"parity": lambda workload: {"odd": workload["size"] // 100 % 2}, "tiling"'
    install(EXAMPLE.replace("version=1", "version=2").replace('{"tiling"', more))
    assert farm.build() == ["2025-01-01"]
    assert farm.rows(query)[0] == (2e6, 4, 1, None)
    assert "odd" in farm.stages.fit_models().reconsidered[0]["features"]


@pytest.mark.parametrize(
    ("sound", "faulty", "error", "kept"),
    [
        ("/ 64", "/ 0", "stopwatch.tiling: ZeroDivisionError: division by zero", "least_flop"),
        ("Work(flop", "Toil(flop", "stopwatch.bound.gemm: NameError: name 'Toil' is not defined", "tiles"),
    ],
    ids=["features", "bound"],
)
def test_a_plug_ins_errors_are_recorded_and_stop_nothing(farm, install, caplog, sound, faulty, error, kept):
    install(EXAMPLE.replace(sound, faulty))
    farm.put("2025-01-01/v100/laps.txt", LAPS)
    farm.build()
    assert farm.rows("select error, list_sort(map_keys(features)) from features") == 10 * [
        (error, sorted([kept, "size"]))
    ]

    rows = cyclebook.read(farm.inbox / "2025-01-01/v100/laps.txt")
    caplog.clear()
    assert cyclebook.fit(rows).predict(rows.slice(7))["predicted_s"].null_count == 0
    assert caplog.messages == [f"feature code failed on {n} rows, first with {error}" for n in (10, 3)]


def test_a_feature_function_cannot_ask_for_an_outcome(install):
    install(EXAMPLE.replace("tiling(workload)", "tiling(workload, duration_s)"))
    with pytest.raises(SettingsError, match="tiling takes duration_s, which is none of kernel, workload"):
        formats()


def test_a_plug_in_that_cannot_load_stops_the_run(install):
    install("import a_package_that_is_gone")
    with pytest.raises(SettingsError, match=r"stopwatch_format:FORMAT.*a_package_that_is_gone"):
        formats()
