"""The workload file beside MetaSchedule's tuning records. It is recognised so that it raises no alarm."""

import re

from cyclebook.formats.interface import Format

# A structural hash, then the module in base64: eight bytes of length, whose last are zero, and JSON.
_WORKLOAD = re.compile(r'\[\s*"-?\d+",\s*"[\w+/]{6}AAAAB7')

FORMAT = Format(
    name="metaschedule_workloads",
    version=1,
    tool="metaschedule",
    kind="sidecar",
    description="TVM MetaSchedule workloads. They hold no times, and the records are read without them",
    made_by="meta_schedule.tune_tir(..., work_dir=folder), which writes database_workload.json",
    recognises=lambda source: bool(_WORKLOAD.search(source.head)),
    parse=lambda _: iter(()),
)
