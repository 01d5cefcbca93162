"""One fitted model, and the rows that it applies to."""

from hashlib import sha256
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from cyclebook.features.extractors import extractor_names
from cyclebook.models.holdout import Mask
from cyclebook.models.inputs import Inputs
from cyclebook.models.learners import Fitted
from cyclebook.models.learners.interface import Numbers
from cyclebook.tables.columns import distinct

# What existed when models did not yet list their extractors. It describes saved files, so it never changes.
_FIRST_EXTRACTORS = (
    *("params", "workload_and_config", "launch", "templates", "shapes", "knobs", "source", "estimates"),
    *("bound.mixbench", "ansor.tiling", "ansor.gpu", "ansor.bound.products", "autotvm.bound.templates"),
    *("ipu-stack.gemm_sizes", "ipu-stack.partitions", "ipu-stack.busiest_worker", "ipu-stack.bound.gemms"),
)


class Scope(NamedTuple):
    """The rows that a model predicts. A fallback predicts any family of its device and tool."""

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
    # The extractors that existed at the fit. Features of later ones would put every row out of range.
    extractors: list[str] | None = None

    def extractors_used(self) -> list[str]:
        if self.extractors is None:
            return [name for name in extractor_names(self.scope.tool) if name in _FIRST_EXTRACTORS]
        return self.extractors

    def missing_extractors(self) -> list[str]:
        """Those that it was fitted with and that are not installed."""
        return sorted(set(self.extractors or ()) - set(extractor_names(self.scope.tool)))

    def predict(self, rows: pa.Table) -> tuple[Numbers, Mask]:
        """Columns of predicted, low and high seconds, and which rows are in range.

        `rows` has a column `features`, from `extractors_used` alone.
        """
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
