"""The public face of cost models: `fit` and `CostModel`."""

from collections import defaultdict
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from cyclebook.features import features_of
from cyclebook.models import saved
from cyclebook.models.groups import by_family, fallback_for, groups_of
from cyclebook.models.holdout import LEAST_GROUPS, Mask
from cyclebook.models.learners.ranking import Transfer
from cyclebook.models.model import Model, Scope
from cyclebook.models.training import train
from cyclebook.tables import KNOWN_BEFORE_A_RUN, MEASUREMENTS

_POINTS = """
    select * exclude (status, duration_s), median(duration_s) as seconds
    from measured
    where status = 'ok' and duration_s > 0 and isfinite(duration_s)
    group by all
"""


class CostModel:
    """Predicts how long kernels take. Get one from `cyclebook.fit` or `CostModel.load`."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._models = {model.scope: model for model in models}

    def predict(self, rows: pa.Table) -> pa.Table:
        """`predicted_s`, its 90% interval `low_s` to `high_s`, and `in_range`, row for row.

        A new or too small family is answered from its device's other rows, out of range. Every column is
        null for an unknown device or tool. Only what is known before a run is read.
        """
        rows = _with_features(_columns(rows, *KNOWN_BEFORE_A_RUN))
        asked = defaultdict(list)
        for scope, indices in by_family(rows):
            deferred = self._left_to_fallback(scope, rows.select(["kernel", "workload"]).take(indices))
            asked[scope].append(indices[~deferred])
            asked[fallback_for(scope)].append(indices[deferred])
        seconds, in_range = np.full((len(rows), 3), np.nan), np.zeros(len(rows), bool)
        for scope in asked.keys() & self._models.keys():
            indices = np.concatenate(asked[scope])
            if len(indices):
                seconds[indices], in_range[indices] = self._models[scope].predict(rows.take(indices))
        unknown = np.isnan(seconds[:, 0])
        columns = [pa.array(column, mask=unknown) for column in (*seconds.T, in_range)]
        return pa.table(columns, names=["predicted_s", "low_s", "high_s", "in_range"])

    def _left_to_fallback(self, scope: Scope, rows: pa.Table) -> Mask:
        model, fallback = self._models.get(scope), self._models.get(fallback_for(scope))
        if model is None:
            return np.ones(len(rows), bool)
        # One or two tuned workloads say less about the next than all of the device's do.
        few = model.workloads is not None and len(model.workloads) < LEAST_GROUPS
        if few and fallback and isinstance(fallback.fitted, Transfer):
            return model.is_new_workload(rows)
        return np.zeros(len(rows), bool)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one JSON file."""
        Path(path).write_bytes(saved.encode(list(self._models.values())))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads what `save` wrote."""
        return cls(saved.decode(Path(path).read_bytes(), list[Model], str(path)))


def fit(rows: pa.Table) -> CostModel:
    """Fits a model for each device, tool and kernel family in `rows`, which are as `cyclebook.read` gives.

    Rows that failed, are malformed or have no positive time are ignored. Repeats count once, at their
    median. Nothing else is validated: an impossible time is learned like any other.
    """
    import duckdb

    with duckdb.connect() as connection:
        connection.execute("set enable_progress_bar = false")
        connection.register("measured", _columns(rows, *KNOWN_BEFORE_A_RUN, "status", "duration_s"))
        points = connection.sql(_POINTS).to_arrow_table()
    trained = map(train, groups_of(_with_features(points)))
    return CostModel(result.model for result in trained if result.model)


def _columns(rows: pa.Table, *names: str) -> pa.Table:
    if missing := [name for name in names if name not in rows.column_names]:
        raise ValueError(f"the rows have no column {', '.join(missing)}: give them as `cyclebook.read` does")
    return rows.select(names).cast(pa.schema([MEASUREMENTS.schema.field(name) for name in names]))


def _with_features(rows: pa.Table) -> pa.Table:
    return rows.append_column("features", features_of(rows))
