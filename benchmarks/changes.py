"""Prints how often `cyclebook.detect_changes` is right, on real histories and simulations, in Markdown."""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import cyclebook

NOISE = 0.02
NIGHTS = 120
STEP_NIGHT = 60
# A real history's first runs only teach the detector its noise.
FIRST_SCORED = 30
TRIALS = 30

Figure = tuple[str, str, np.ndarray]


def reported(seconds: np.ndarray, confirmed: bool, slower_from: range | None = None) -> np.ndarray:
    """For each series, whether it has a change. With `slower_from`, only a slowdown begun then counts."""
    found = np.zeros(seconds.shape[1], bool)
    for row in cyclebook.detect_changes(seconds).to_pylist():
        is_raised = row["status"] == "confirmed" or (row["status"] == "suspected" and not confirmed)
        if is_raised and (slower_from is None or (row["ratio"] > 1 and row["run"] in slower_from)):
            found[row["series"]] = True
    return found


def confirmed_on_any_night(seconds: np.ndarray) -> np.ndarray:
    return np.any([reported(seconds[: night + 1], True) for night in range(len(seconds))], axis=0)


def simulated(series: int, random: np.random.Generator) -> Iterator[Figure]:
    def flat() -> np.ndarray:
        return random.lognormal(np.log(1e-3), NOISE, (NIGHTS, series))

    night = np.arange(NIGHTS)[:, None]
    steady = flat()
    yield "Simulated, flat", f"Confirmed on any of {NIGHTS} nights", confirmed_on_any_night(steady)
    yield "Simulated, flat", "Suspected or confirmed on the last night", reported(steady, False)

    spiky = flat() * np.where((night + random.integers(30, size=series)) % 30 == 0, 1.5, 1)
    yield "Simulated, a +50% spike every 30 nights", "Confirmed on any night", confirmed_on_any_night(spiky)

    stepped, start = flat() * np.where(night >= STEP_NIGHT, 1.1, 1), range(STEP_NIGHT - 1, STEP_NIGHT + 2)
    yield (
        "Simulated, a +10% step",
        "Suspected on night one",
        reported(stepped[: STEP_NIGHT + 1], False, start),
    )
    yield (
        "Simulated, a +10% step",
        "Confirmed on night three",
        reported(stepped[: STEP_NIGHT + 3], True, start),
    )

    creeping = flat() * 1.001 ** np.maximum(night - STEP_NIGHT, 0)
    found = reported(creeping, True, range(NIGHTS))
    yield "Simulated, +0.1% a night for the last 60", "Confirmed on the last night", found


def real(corpus: Path) -> Iterator[Figure]:
    runs = []
    for path in sorted(corpus.glob("rocprof_v1/mixbench_mi200_*/timestamps.csv")):
        try:
            rows = (
                cyclebook.read(path)
                .group_by(["kernel", "workload", "config"])
                .aggregate([("duration_s", "list")])
            )
        except cyclebook.LogError:
            continue  # A profile that recorded no launch. The table says how many runs count.
        runs.append({(*key,): np.median(times) for *key, times in map(dict.values, rows.to_pylist())})
    if not runs:
        raise SystemExit(f"{corpus} has no rocprof_v1/mixbench_mi200_*/timestamps.csv")
    keys = sorted(set().union(*runs))
    seconds = np.array([[run.get(key, np.nan) for key in keys] for run in runs])
    name = f"{len(runs)} real MI200 runs"
    yield name, "Confirmed after any run", confirmed_on_any_night(seconds)
    seconds[-3:] *= 1.05
    found = reported(seconds, True, range(len(runs) - 4, len(runs)))
    yield f"{name}, with a simulated +5% in the last three", "Confirmed after the last run", found


def read_history(path: Path) -> np.ndarray:
    return pd.read_csv(path).set_index(["run", "series"])["seconds"].unstack().sort_index().to_numpy()


def alarms(seconds: np.ndarray) -> Counter[str]:
    """Replays a history, and counts its confirmed slowdowns and those that did not stay."""
    tally = Counter(runs=len(seconds) - FIRST_SCORED, points=int(np.isfinite(seconds[FIRST_SCORED:]).sum()))
    # A start that later runs move a little is still the same alarm.
    is_raised = np.zeros(seconds.shape, bool)
    for runs in range(FIRST_SCORED, len(seconds) + 1):
        gone_before = tally["gone"]
        for row in cyclebook.detect_changes(seconds[:runs]).to_pylist():
            series, start = row["series"], row["run"]
            if row["status"] != "confirmed" or row["ratio"] < 1 or is_raised[start, series]:
                continue
            is_raised[max(start - 5, 0) : start + 6, series] = True
            if runs == FIRST_SCORED:
                continue
            tally["alarms"] += 1
            times = pd.Series(seconds[:, series]).dropna()
            old, later = times.loc[: start - 1].tail(20), times.loc[runs:].head(10)
            if len(later) == 10:
                tally["followed"] += 1
                tally["gone"] += later.tail(5).median() / old.median() < row["ratio"] ** 0.5
        tally["misleading runs"] += tally["gone"] > gone_before
    return tally


def injected(seconds: np.ndarray, random: np.random.Generator) -> Counter[str]:
    """Slows a tenth of the series by 10% from a random run on, and counts how soon that is found."""
    tally: Counter[str] = Counter()
    for start in random.integers(STEP_NIGHT, len(seconds) - 10, TRIALS):
        stretch = seconds[start - STEP_NIGHT : start + 10].copy()
        timed = np.isfinite(stretch)
        able = np.flatnonzero(timed[STEP_NIGHT:].all(axis=0) & (timed.sum(axis=0) >= 10 + FIRST_SCORED))
        slowed = random.choice(able, -(-len(able) // 10), replace=False)
        stretch[STEP_NIGHT:, slowed] *= 1.1
        near = range(STEP_NIGHT - 2, STEP_NIGHT + 3)
        confirmed = [reported(stretch[: STEP_NIGHT + runs], True, near)[slowed] for runs in range(3, 11)]
        tally["steps"] += len(slowed)
        tally["on run 1"] += reported(stretch[: STEP_NIGHT + 1], False, near)[slowed].sum()
        tally["by run 3"] += confirmed[0].sum()
        tally["by run 10"] += np.any(confirmed, axis=0).sum()
    return tally


def print_histories(folder: Path, seed: int) -> None:
    tallies = {}
    for path in sorted(folder.glob("*.csv.gz")):
        seconds = read_history(path)
        name = path.name.removesuffix(".csv.gz")
        tallies[name] = alarms(seconds) + injected(seconds, np.random.default_rng(seed))
    if not tallies:
        raise SystemExit(f"{folder} has no *.csv.gz")
    tallies["All"] = sum(tallies.values(), Counter())
    print(
        "| History | Points | Confirmed slowdowns in 1,000 points | Of those, gone | Runs with one that goes "
        "| +10% steps | Flagged on run 1 / confirmed by 3 / by 10 |\n|---|---|---|---|---|---|---|"
    )
    for name, tally in tallies.items():
        found = " / ".join(
            f"{100 * tally[when] / max(tally['steps'], 1):.0f}"
            for when in ("on run 1", "by run 3", "by run 10")
        )
        print(
            f"| {name} | {tally['points']:,} | {1000 * tally['alarms'] / tally['points']:.1f} "
            f"| {tally['gone']} of {tally['followed']} ({tally['gone'] / max(tally['followed'], 1):.0%}) "
            f"| {tally['misleading runs'] / tally['runs']:.1%} | {tally['steps']:,} | {found}% |"
        )
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of real logs")
    parser.add_argument("--histories", type=Path, help="a folder of *.csv.gz with run, series and seconds")
    parser.add_argument("--series", type=int, default=2000, help="simulated series in each case")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.histories:
        print_histories(arguments.histories, arguments.seed)
    figures = [*real(arguments.corpus)]
    figures[:0] = simulated(arguments.series, np.random.default_rng(arguments.seed))
    print("| Data | Measure | Series | Share |\n|---|---|---|---|")
    for data, measure, found in figures:
        print(f"| {data} | {measure} | {found.sum():,} of {len(found):,} | {found.mean():.1%} |")


if __name__ == "__main__":
    main()
