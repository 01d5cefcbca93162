"""A product of powers of the features: ridge regression of log time on their logarithms."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from cyclebook.models.learners.interface import Learner, Numbers, log_scale, main_features

_PENALTIES = np.logspace(-3, 3, 13)


class PowerLaw(Learner):
    method: ClassVar[str] = "power law"
    least_points: ClassVar[int] = 6

    level: float
    powers: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, inputs: Numbers, log_seconds: Numbers) -> Self:
        logs = log_scale(inputs)
        centres = logs.mean(axis=0)
        spreads = np.where(np.ptp(logs, axis=0) > 1e-9, logs.std(axis=0), 1)
        powers = _ridge((logs - centres) / spreads, log_seconds - log_seconds.mean()) / spreads
        return cls(float(log_seconds.mean() - centres @ powers), powers.tolist(), spreads.tolist())

    def log_seconds(self, inputs: Numbers) -> Numbers:
        return np.asarray(self.level + log_scale(inputs) @ np.array(self.powers))

    def describe(self, names: Sequence[str]) -> str:
        return main_features(names, np.abs(self.powers) * self.spreads)


def _ridge(inputs: Numbers, target: Numbers) -> Numbers:
    """Weights at the penalty with the least generalised cross-validation error."""
    strengths, directions = np.linalg.eigh(inputs.T @ inputs)
    along = directions.T @ (inputs.T @ target)
    damping = 1 / (strengths.clip(0)[:, None] + _PENALTIES)
    weights: Numbers = directions @ (along[:, None] * damping)
    squared_error = ((inputs @ weights - target[:, None]) ** 2).sum(axis=0)
    freedom = (len(target) - 1 - strengths @ damping).clip(1e-9)
    return weights[:, int((squared_error / freedom**2).argmin())]
