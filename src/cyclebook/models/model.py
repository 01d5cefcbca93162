"""One fitted model, as it is saved and as it answers."""

from hashlib import sha256
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from cyclebook.models.holdout import Mask
from cyclebook.models.inputs import Inputs
from cyclebook.models.learners import Fitted
from cyclebook.models.learners.interface import Numbers
from cyclebook.tables.columns import distinct


class Scope(NamedTuple):
    """What a model answers for. A fallback answers for any family of its device and tool."""

    device: str | None
    tool: str | None
    family: str | None = None
    fallback: bool = False


class Model(msgspec.Struct):
    scope: Scope
    inputs: Inputs
    fitted: Fitted
    # The next three are in log seconds.
    bounds: tuple[float, float]
    margin: float
    margin_out_of_range: float
    # For a tuning space, the workloads that were tuned. Any other is out of range.
    workloads: list[str] | None = None
    # Answers for those others, where `fitted` is good only near what it saw.
    for_new_workloads: Fitted | None = None

    def predict(self, rows: pa.Table) -> tuple[Numbers, Mask]:
        """Columns of predicted, low and high seconds, and which rows are in range."""
        matrix, new = self.inputs.matrix(rows["features"]), self.is_new_workload(rows)
        centre = np.empty(len(rows))
        for fitted, asked in ((self.fitted, ~new), (self.for_new_workloads or self.fitted, new)):
            if asked.any():
                centre[asked] = fitted.log_seconds(matrix[asked]).clip(*self.bounds)
        in_range = self.inputs.in_range(rows["features"]) & ~new & (not self.scope.fallback)
        margin = np.where(in_range, self.margin, self.margin_out_of_range)
        return np.exp(np.column_stack([centre, centre - margin, centre + margin])), in_range

    def is_new_workload(self, rows: pa.Table) -> Mask:
        if self.workloads is None:
            return np.zeros(len(rows), bool)
        return ~np.isin(workload_keys(rows), self.workloads)


def workload_keys(rows: pa.Table) -> np.ndarray:
    """A short name for each row's kernel and workload."""
    workloads, workload_of_row = distinct(rows, ("kernel", "workload"))
    return np.array([sha256(msgspec.json.encode(w)).hexdigest()[:16] for w in workloads])[workload_of_row]
