"""Many series at once, each cut into runs of one level. Arrays are [series, run], in log seconds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Indices = NDArray[np.intp]

# A level must last this many runs. Anything shorter is a spike.
SHORTEST_LEVEL = 3
_SPIKE_SIGMAS = 5
# Cuts are proposed freely, in standard errors, and must then earn their place.
_PROPOSED_LOCALLY = 4.0
_PROPOSED = 3.5
_MOST_PROPOSALS = 40
_NO_NOISE = 1e-9


def rough_noise(values: Numbers, counts: Indices) -> Numbers:
    """A standard deviation from the differences of neighbours, less the largest fifth: steps and spikes."""
    sizes = np.sort(np.abs(np.diff(values)))
    kept = np.maximum((counts - 1) * 4 // 5, 1)
    squares = np.take_along_axis(np.cumsum(sizes**2, axis=1), kept[:, None] - 1, axis=1)[:, 0]
    # The smallest four fifths of normal differences have this share of the variance.
    return np.asarray(np.maximum(np.sqrt(squares / kept / (2 * 0.4377)), _NO_NOISE))


def without_spikes(values: Numbers, counts: Indices, noise: Numbers) -> Numbers:
    """Replaces points far from the median of five. That keeps the edges of any level of three runs."""
    medians = np.sort(np.lib.stride_tricks.sliding_window_view(values, 5, axis=1))[:, :, 2]
    window = np.clip(np.arange(values.shape[1]) - 2, 0, counts[:, None] - 5)
    around = np.take_along_axis(medians, window, axis=1)
    return np.where(np.abs(values - around) > _SPIKE_SIGMAS * noise[:, None], around, values)


class Segments:
    """`cuts[s, k]` says that a level of series s begins at its run k. Both ends count as cuts."""

    def __init__(self, values: Numbers, counts: Indices) -> None:
        self.values, self.counts = np.nan_to_num(values), counts
        self.sums = np.pad(np.cumsum(self.values, axis=1), ((0, 0), (1, 0)))
        self._runs = np.arange(self.sums.shape[1])
        self.cuts = (self._runs == 0) | (self._runs == counts[:, None])

    def mean(self, series: Indices, start: Indices, end: Indices) -> Numbers:
        return np.asarray((self.sums[series, end] - self.sums[series, start]) / np.maximum(end - start, 1))

    def contrast(
        self, series: Indices, start: Indices, cut: Indices, end: Indices
    ) -> tuple[Numbers, Numbers]:
        """The shift in level at a cut, and its size in standard errors were the noise 1."""
        shift = self.mean(series, cut, end) - self.mean(series, start, cut)
        before, after = cut - start, end - cut
        weight = np.sqrt(np.abs(before * after) / np.maximum(end - start, 1))
        return shift, np.abs(shift) * weight * (np.minimum(before, after) >= SHORTEST_LEVEL)

    def inner_cuts(self) -> tuple[Indices, Indices, Indices, Indices]:
        """Each cut's series, and the runs at which the level before it starts, it is, and the next ends."""
        series, runs = np.nonzero(self.cuts)
        inner = np.flatnonzero((runs > 0) & (runs < self.counts[series]))
        return series[inner], runs[inner - 1], runs[inner], runs[inner + 1]

    def noise(self) -> tuple[Numbers, Numbers]:
        """Each series' sum of squares about its levels, and its degrees of freedom."""
        series, runs = np.nonzero(self.cuts)
        starts = np.flatnonzero(runs < self.counts[series])
        series, start, end = series[starts], runs[starts], runs[starts + 1]
        explained = np.bincount(series, self.mean(series, start, end) ** 2 * (end - start))
        squares = np.einsum("ij,ij->i", self.values, self.values) - explained
        return np.maximum(squares, _NO_NOISE**2), (self.counts - np.bincount(series)).astype(float)

    def propose(self, noise: Numbers) -> None:
        self._cut_at_local_jumps(noise)
        active = np.arange(len(self.counts))
        for _ in range(_MOST_PROPOSALS):
            cuts, ends = self.cuts[active], self.counts[active, None]
            start = np.maximum.accumulate(np.where(cuts, self._runs, 0), axis=1)
            end = np.minimum.accumulate(np.where(cuts, self._runs, ends)[:, ::-1], axis=1)[:, ::-1]
            _, strength = self.contrast(active[:, None], start, self._runs[None, :], end)
            found = strength.max(axis=1) > _PROPOSED * noise[active]
            active = active[found]
            self.cuts[active, strength[found].argmax(axis=1)] = True
            if not len(active):
                break

    def _cut_at_local_jumps(self, noise: Numbers) -> None:
        """A slowdown that was mended within days hardly moves the means of a long history."""
        from scipy.ndimage import maximum_filter1d

        width, sums = SHORTEST_LEVEL, self.sums
        jump = np.abs(sums[:, 2 * width :] - 2 * sums[:, width:-width] + sums[:, : -2 * width])
        jump[self._runs[width:-width] > self.counts[:, None] - width] = 0
        # Of equal jumps, the first.
        jump -= _NO_NOISE / 1000 * np.arange(jump.shape[1])
        is_peak = jump == maximum_filter1d(jump, 2 * width - 1, axis=1)
        self.cuts[:, width:-width] |= is_peak & (
            jump > _PROPOSED_LOCALLY * np.sqrt(2 * width) * noise[:, None]
        )

    def settle(self) -> None:
        """Moves each cut to the best run near it. Neighbours take turns, so that they cannot cross."""
        offsets = np.array([0, -1, 1, -2, 2, -3, 3])
        for turn in (0, 1):
            series, start, cut, end = (part[turn::2, None] for part in self.inner_cuts())
            places = np.clip(cut + offsets, start, end)
            best: NDArray[Any] = self.contrast(series, start, places, end)[1].argmax(axis=1, keepdims=True)
            self.cuts[series, cut] = False
            self.cuts[series, np.take_along_axis(places, best, axis=1)] = True
