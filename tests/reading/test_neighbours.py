"""`read` and the pipeline find the same `run.toml` files and sidecars."""

import gzip
import io
import zipfile
from os.path import commonprefix

import pytest
from farm import dispatches
from hypothesis import given
from hypothesis import strategies as st

import cyclebook
from cyclebook.formats import Facts
from cyclebook.reading import scanning
from cyclebook.reading.sidecars import FolderSidecars

COLUMNS = ("device", "device_source", "build", "tags", "environment")
PLUG_IN = """
from cyclebook.formats import Format

def parse(source):
    source.facts.environment["driver"] = source.head.split()[-1]
    yield from ()

FORMAT = Format(
    name="driver", version=1, tool="rocprof", kind="sidecar", description="", made_by="",
    recognises=lambda source: source.head.startswith("driver version"), parse=parse,
)
"""


def sysinfo(model, host="rack3"):
    return f"workload_name,hostname,gpu_model,gpu_arch\nw,{host},{model},gfx908\n"


def agreed(farm, path):
    """The columns that come from a log's neighbours, once both ways of reading it have given the same."""
    farm.build()
    [stored] = farm.rows(f"select {', '.join(COLUMNS)} from measurements")
    [read] = cyclebook.read(farm.inbox / path).select(COLUMNS).to_pylist(maps_as_pydicts="strict")
    assert read == dict(zip(COLUMNS, stored, strict=True))
    return read


@pytest.mark.parametrize("other_files", [0, 40])
def test_sidecars_are_found_by_content_whatever_their_names(farm, install, other_files):
    install(PLUG_IN)
    farm.put("run.toml", 'build = "outer"\nrack = 7')
    farm.put("a/run.toml", 'build = "inner"')
    farm.put("a/42_results.csv", dispatches(100))
    farm.put("a/41_machine.txt", sysinfo("MI210", "another run's"))
    farm.put("a/42_machine.gz", gzip.compress(sysinfo("MI100").encode()))
    farm.put("a/notes", "driver version 6.1")
    farm.put("a/cut.gz", gzip.compress(b"nothing of use")[:15])
    farm.put("a/below/sysinfo.csv", sysinfo("MI250X"))
    for number in range(other_files):
        farm.put(f"a/{number}.txt", "")
    found = agreed(farm, "a/42_results.csv")
    assert (found["device"], found["build"], found["tags"]) == ("MI100", "inner", {"rack": "7"})
    assert found["environment"].items() >= {"host": "rack3", "driver": "6.1"}.items()


def test_an_archive_has_its_own_sidecars_and_the_run_toml_above_it(farm):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a/results.csv", dispatches(100))
        archive.writestr("a/machine.txt", sysinfo("MI100"))
    farm.put("logs.zip", packed.getvalue())
    farm.put("sysinfo.csv", sysinfo("MI210"))
    farm.put("run.toml", 'build = "outer"')
    found = agreed(farm, "logs.zip")
    assert (found["device"], found["build"]) == ("MI100", "outer")


def test_a_broken_run_toml_stops_read_and_is_noted_by_the_pipeline(farm):
    farm.put("run.toml", 'build = "outer"')
    farm.put("a/run.toml", "build = inner")
    farm.put("a/results.csv", dispatches(100))
    with pytest.raises(cyclebook.LogError, match=r"a/run\.toml: .*line 1"):
        cyclebook.read(farm.inbox / "a/results.csv")
    farm.build()
    assert farm.value("select build from measurements") == "outer"
    notes = farm.value("select notes from files where path = 'a/results.csv'")
    assert "a/run.toml cannot be read, and was passed over" in notes


def test_other_logs_are_not_parsed_and_a_changed_file_is_searched_again(farm, monkeypatch):
    logs = [farm.put(f"{number}.csv", dispatches(100)) for number in range(50)]
    opened, open_log = [], scanning.open_log
    monkeypatch.setattr(scanning, "open_log", lambda *given: opened.append(given[1]) or open_log(*given))
    assert cyclebook.read(logs[0])["device_source"].to_pylist() == ["target"]
    farm.put("7.csv", sysinfo("MI100"))
    assert cyclebook.read(logs[0])["device"].to_pylist() == ["MI100"]
    assert opened == ["7.csv"]


NAMES = st.text("ab_", min_size=1, max_size=4)


@given(st.dictionaries(NAMES, st.sets(st.sampled_from("xyz"))), st.lists(NAMES))
def test_each_fact_comes_from_the_sidecar_with_the_nearest_name(keys, logs):
    sidecars = FolderSidecars({name: Facts(environment=dict.fromkeys(keys[name], name)) for name in keys})
    for log in logs:
        nearest_last = sorted(keys, key=lambda name: (len(commonprefix([name, log])), name))  # noqa: RUF071
        assert sidecars.facts_for(log).environment == {
            key: name for name in nearest_last for key in keys[name]
        }
