"""Finds where series of timings changed level: suspected at once, and confirmed when the change persists."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from cyclebook.changes.segments import Indices, Numbers, Segments, rough_noise, without_spikes

SMALLEST_EFFECT = 0.02
LEAST_RUNS = 6
# The chance that noise alone passes one test. Every run of a history is tested again each night.
_CONFIRMING_CHANCE = 1e-6
_SUSPECTING_CHANCE = {1: 4e-3, 2: 5e-4, 3: 2e-4, 4: 1e-4, 5: 1e-4}
_CELLS_AT_ONCE = 200_000

SCHEMA = pa.schema({"series": pa.int64(), "run": pa.int64(), "ratio": pa.float64(), "status": pa.string()})


class Detection(NamedTuple):
    # SCHEMA's columns and `is_shared`: the step is the series' part of a shift of the whole machine.
    changes: pa.Table
    # The smallest lasting change that each series could confirm in ten runs. NaN if it is not judged.
    detectable: Numbers


def detect_changes(seconds: ArrayLike, *, smallest_effect: float = SMALLEST_EFFECT) -> pa.Table:
    """The changes in `seconds[run, series]` (oldest first, NaN for gaps), as of its last run.

    Each row has the `series`, the first changed `run`, the `ratio` of the new time to the old, and a `status`
    of "suspected" or "confirmed". A series with fewer than six times has one row, "too_little_history".
    A change of less than `smallest_effect` (0.02 is 2%) is never reported.
    """
    history = np.asarray(seconds, float)
    if history.ndim != 2:
        raise ValueError(f"seconds must be an array [run, series], but has {history.ndim} dimensions")
    return detect(history, smallest_effect).changes.select(SCHEMA.names)


def detect(seconds: Numbers, smallest_effect: float | Numbers) -> Detection:
    """As `detect_changes`. An array of smallest effects gives each series its own."""
    least = np.broadcast_to(np.log1p(smallest_effect), seconds.shape[1])
    detectable = np.full(len(least), np.nan)
    width = max(1, _CELLS_AT_ONCE // max(len(seconds), 1))
    found = []
    for first in range(0, len(least), width):
        part = slice(first, first + width)
        found += _detect(seconds[:, part].T, first, least[part], detectable[part])
    changes = pa.concat_tables([SCHEMA.empty_table(), *found])
    changes = changes.append_column("is_shared", pa.array(np.zeros(len(changes), bool)))
    return Detection(changes.sort_by([("series", "ascending"), ("run", "ascending")]), detectable)


def _detect(history: Numbers, first_series: int, least_shift: Numbers, detectable: Numbers) -> list[pa.Table]:
    def rows(series: Indices, run: Indices | None, shift: Numbers | None, status: str) -> pa.Table:
        unknown = pa.nulls(len(series))
        ratio = unknown if shift is None else np.exp(shift)
        columns = [
            series + first_series,
            unknown if run is None else run,
            ratio,
            pa.repeat(status, len(series)),
        ]
        return pa.table(columns, SCHEMA.names).cast(SCHEMA)

    timed = np.isfinite(history) & (history > 0)
    is_judged = timed.sum(axis=1) >= LEAST_RUNS
    found = [rows(np.flatnonzero(~is_judged), None, None, "too_little_history")]
    if not is_judged.any():
        return found

    # Gaps move to the end, so that neighbours in a row are neighbours in time.
    judged, counts = np.flatnonzero(is_judged), timed[is_judged].sum(axis=1)
    runs = np.argsort(~timed[judged], axis=1, kind="stable")
    values = np.log(np.take_along_axis(np.where(timed, history, np.nan)[judged], runs, axis=1))
    values -= values[:, :1]
    noise = rough_noise(values, counts)
    least_shift = least_shift[judged]
    detectable[judged] = np.expm1(np.maximum(2 * noise, least_shift))
    segments = Segments(without_spikes(values, counts, noise), counts)
    segments.propose(noise)
    segments.settle()
    for status, (series, cut, shift) in {
        "confirmed": _confirm(segments, least_shift),
        "suspected": _suspect(segments, values, least_shift),
    }.items():
        found.append(rows(judged[series], runs[series, cut], shift, status))
    return found


def _threshold(freedom: Numbers, chance: float) -> Numbers:
    """Student's t, so that a short history needs stronger evidence."""
    from scipy.special import stdtrit

    values, place = np.unique(np.maximum(freedom, 1), return_inverse=True)
    return np.asarray(-stdtrit(values, chance / 2)[place])


def _confirm(segments: Segments, least_shift: Numbers) -> tuple[Indices, Indices, Numbers]:
    """Removes each series' weakest cut until all that are left are both certain and large enough."""
    while True:
        series, start, cut, end = segments.inner_cuts()
        shift, strength = segments.contrast(series, start, cut, end)
        squares, freedom = segments.noise()
        needed = (_threshold(freedom, _CONFIRMING_CHANCE) * np.sqrt(squares / freedom))[series]
        failing = np.flatnonzero((strength < needed) | (np.abs(shift) < least_shift[series] - 1e-12))
        if not len(failing):
            return series, cut, shift
        by_strength = failing[np.argsort(strength[failing])]
        weakest = by_strength[np.unique(series[by_strength], return_index=True)[1]]
        segments.cuts[series[weakest], cut[weakest]] = False
        segments.settle()


def _suspect(segments: Segments, values: Numbers, least_shift: Numbers) -> tuple[Indices, Indices, Numbers]:
    """Tests the last few runs, spikes and all, against the level that they follow."""
    everyone, end = np.arange(len(values)), segments.counts
    start = np.zeros_like(end)
    series, _, cut, _ = segments.inner_cuts()
    np.maximum.at(start, series, cut)
    squares, freedom = segments.noise()
    whole_level = segments.mean(everyone, start, end)
    best_score, best_cut, best_shift = np.zeros(len(end)), np.zeros_like(end), np.zeros(len(end))
    for length, chance in _SUSPECTING_CHANCE.items():
        cut = end - length
        tail = (everyone[:, None], cut[:, None] + np.arange(length))
        level, before = segments.mean(everyone, start, cut), np.maximum(cut - start, 1)
        # The noise of the history without the runs that are on trial.
        on_trial = ((segments.values[tail] - whole_level[:, None]) ** 2).sum(axis=1)
        on_trial += before * (level - whole_level) ** 2
        variance = np.maximum(squares - on_trial, 1e-18) / np.maximum(freedom - length, 1)
        departures = values[tail] - level[:, None]
        shift = departures.mean(axis=1)
        score = np.abs(shift) / np.sqrt(variance * (1 / length + 1 / before))
        passes = (
            (cut - start >= 2)
            & (np.abs(shift) >= least_shift - 1e-12)
            & ((departures * shift[:, None]).min(axis=1) > 0.4 * shift**2)
            & (score > np.maximum(_threshold(freedom - length, chance), best_score))
        )
        best_score[passes], best_cut[passes], best_shift[passes] = score[passes], cut[passes], shift[passes]
    series = np.flatnonzero(best_score)
    return series, best_cut[series], best_shift[series]
