"""The least work of one row."""

import pyarrow as pa

from cyclebook.features import least_work_of
from cyclebook.formats import Work


def least_work(tool, kernel, workload, config="{}"):
    rows = pa.table({"tool": [tool], "kernel": [kernel], "workload": [workload], "config": [config]})
    [found] = least_work_of(rows).to_pylist()
    assert found["error"] is None
    return Work(found["least_flop"], found["least_bytes"])
