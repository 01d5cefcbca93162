"""The naive baseline: the median time, whatever the features."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from cyclebook.models.learners.interface import Learner, Numbers


class Constant(Learner):
    method: ClassVar[str] = "median"
    least_points: ClassVar[int] = 1

    level: float

    @classmethod
    def fit(cls, inputs: Numbers, log_seconds: Numbers) -> Self:
        return cls(float(np.median(log_seconds)))

    def log_seconds(self, inputs: Numbers) -> Numbers:
        return np.full(len(inputs), self.level)

    def describe(self, names: Sequence[str]) -> str:
        return f"seconds = {np.exp(self.level):.4g}"
