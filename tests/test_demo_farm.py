import json
import tomllib
from datetime import date

import pytest

from cyclebook.demo import simulate_farm
from cyclebook.devices.catalogue import load_catalogue
from cyclebook.devices.limits import physical_limits
from cyclebook.errors import LogError
from cyclebook.reading.logs import read

LAST_DAY = date(2026, 3, 10)


@pytest.fixture(scope="module")
def inbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inbox")
    simulate_farm(folder, LAST_DAY, nights=7)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_farm_repeats_itself_and_says_that_it_is_simulated(inbox, tmp_path):
    simulate_farm(tmp_path, LAST_DAY, nights=7)
    assert contents(tmp_path) == contents(inbox)
    assert tomllib.loads((inbox / "run.toml").read_text()) == {"simulated": True}
    assert sorted(path.name for path in inbox.glob("2*")) == [f"2026-03-{day:02}" for day in range(4, 11)]


def test_every_log_reads_cleanly_but_the_two_that_are_broken_on_purpose(inbox):
    formats, malformed, unread = set(), [], []
    for path in inbox.glob("*/*/**/*.*"):
        if path.name == "run.toml":
            continue
        name = path.relative_to(inbox).as_posix()
        try:
            rows = read(path).to_pydict()
        except LogError:
            unread.append(name)
            continue
        formats.update(rows["format"])
        malformed += [name] * rows["status"].count("malformed")
    assert len(formats) == 6
    assert malformed == ["2026-03-10/mi100/results.csv"]
    assert unread == ["2026-03-10/mi100/watchdog.txt"]


def test_one_kernel_slows_down_on_one_device_from_one_build(inbox):
    def ratios(device):
        before, after = (
            read(inbox / day / device / "results.csv").to_pandas().groupby("family")["duration_s"].sum()
            for day in ("2026-03-05", "2026-03-06")
        )
        steady = (after / before).drop("scatter_add_atomic")
        return {family: ratio for family, ratio in steady.items() if abs(ratio - 1) > 0.05}

    assert ratios("mi210") == {"farm::layer_norm_forward": pytest.approx(1.18, abs=0.02)}
    assert ratios("mi100") == {}


def test_the_phone_has_failed_trials_and_one_impossible_time(inbox):
    too_fast, failed = [], 0
    for path in inbox.glob("*/phone/tuning.json"):
        for trial in map(json.loads, path.read_text().splitlines()):
            _, (_, height, width, inner), (*_, columns), _ = json.loads(trial["i"][0][0])
            costs, error = trial["r"][:2]
            failed += error != 0
            if (rate := 2 * height * width * inner * columns / costs[0]) > 1e12:
                too_fast.append((path.parts[-3], rate))
    assert too_fast == [("2026-03-10", pytest.approx(36e12, rel=0.15))]
    assert failed > 0


def test_the_physical_rule_catches_that_time_and_no_other_of_the_phones(inbox):
    rows = read(inbox / "2026-03-10/phone/tuning.json")
    impossible = rows["duration_s"].to_numpy() < physical_limits(rows, load_catalogue()).least_s
    assert rows.filter(impossible)["position"].to_pylist() == [len(rows)]
