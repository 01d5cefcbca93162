"""Smooth surfaces over configurations, fitted to the differences within each workload.

Each is a ridge regression on nearness to some landmarks. A search tries hundreds of variants of its
favourites, so a point in a crowd counts for less, and is less likely to be a landmark.
"""

from typing import Self

import msgspec
import numpy as np

from cyclebook.models.learners.geometry import Axes, distances, in_batches
from cyclebook.models.learners.interface import Labels, Numbers, sample

_LANDMARKS = 500
# A narrow surface and a wide one. A width is a squared distance for each axis.
_WIDTHS, _PENALTIES = (2, 6), (5, 1)
_CROWD_WIDTH = 1 / 8
# Keeps a lone point from outweighing the rest.
_LEAST_CROWD = 0.3


class Surfaces(msgspec.Struct):
    axes: Axes
    landmarks: list[list[float]]
    # For each width.
    weights: list[list[float]]
    levels: list[float]

    @classmethod
    def fit(cls, inputs: Numbers, target: Numbers, workloads: Labels) -> Self:
        axes = Axes.of(inputs)
        places = axes.place(inputs)
        to_others = _apart(places, places[sample(len(places), _LANDMARKS)])
        rarity = 1 / (np.exp(-to_others / _CROWD_WIDTH).sum(axis=1) + _LEAST_CROWD)
        rarity /= rarity.mean()
        count = min(_LANDMARKS, len(places))
        landmarks = np.random.default_rng(0).choice(len(places), count, False, rarity / rarity.sum())
        apart, weights, levels = _apart(places, places[landmarks]), [], []
        for width, penalty in zip(_WIDTHS, _PENALTIES, strict=True):
            nearness = np.exp(-apart / width)
            weights.append(_ridge_within(nearness, target, workloads, rarity, penalty).tolist())
            levels.append(float(np.mean(target - nearness @ weights[-1])))
        return cls(axes, inputs[landmarks].tolist(), weights, levels)

    def heights(self, inputs: Numbers) -> Numbers:
        """A column for each surface."""
        landmarks = self.axes.place(np.array(self.landmarks))

        def of_part(places: Numbers) -> Numbers:
            apart = _apart(places, landmarks)
            each = zip(_WIDTHS, self.weights, strict=True)
            return np.column_stack([np.exp(-apart / width) @ weights for width, weights in each])

        return np.asarray(in_batches(of_part, self.axes.place(inputs)) + self.levels)


def _apart(places: Numbers, others: Numbers) -> Numbers:
    return np.asarray(distances(places, others) ** 2 / max(places.shape[1], 1))


def _ridge_within(
    terms: Numbers, target: Numbers, workloads: Labels, worth: Numbers, penalty: float
) -> Numbers:
    both = np.column_stack([terms, target])
    for workload in np.unique(workloads):
        rows = workloads == workload
        both[rows] -= worth[rows] @ both[rows] / worth[rows].sum()
    both *= np.sqrt(worth)[:, None]
    products = both.T @ both
    return np.asarray(
        np.linalg.solve(products[:-1, :-1] + penalty * np.eye(terms.shape[1]), products[:-1, -1])
    )
