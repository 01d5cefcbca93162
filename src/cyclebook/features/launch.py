"""The geometry of a GPU launch, beyond the `threads` and `block` that the log gives."""

from math import ceil
from typing import Any

# NVIDIA schedules threads 32 at a time, and AMD's data-centre GPUs 64.
_LANES = (32, 64)


def geometry(workload: dict[str, Any], config: dict[str, Any]) -> dict[str, float]:
    threads, block = workload.get("threads"), config.get("block")
    if not isinstance(threads, int | float) or not isinstance(block, int | float) or block <= 0:
        return {}
    features: dict[str, float] = {"blocks": ceil(threads / block)}
    for lanes in _LANES:
        features[f"lanes_used_of_{lanes}"] = block / ceil(block / lanes)
    return features
