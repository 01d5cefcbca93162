"""The tiling of an Ansor schedule, under names that do not depend on the order of its steps.

Splits are told apart by how many factors they have. On a GPU, `split4` is the spatial loops (virtual
threads, threads, then two inner levels) and `split2` the reductions; on a CPU, `split3` and `split1`.
"""

from collections import Counter, defaultdict
from math import prod
from typing import Any

_ANNOTATIONS = {1: "unrolled", 2: "vectorised", 3: "parallel", 4: "virtual_threads", 6: "thread_bound"}
_UNROLL = "auto_unroll_max_step$"
_THREAD_BOUND = 6
_LOOPS_NAMED = 4


def tiling(config: dict[str, Any]) -> dict[str, float]:
    steps = config.get("steps", [])
    features: dict[str, float] = {f"steps.{code}": n for code, n in Counter([s[0] for s in steps]).items()}
    splits = defaultdict(list)
    fetching = False
    for step in steps:
        code = step[0]
        # Once threads are bound, splits only vectorise copies, and a mutation leaves their extents stale.
        fetching |= code == "AN" and step[3] == _THREAD_BOUND and "steps.FFSP" in features
        if code == "SP" and not (fetching and len(step[4]) == 1):
            # The search leaves a size null until it has chosen one.
            splits[len(step[4])].append((step[3] or 1, [factor or 1 for factor in step[4]]))
        elif code == "AN" and step[3] in _ANNOTATIONS:
            name = f"loops.{_ANNOTATIONS[step[3]]}"
            features[name] = features.get(name, 0) + 1
        elif code == "PR" and step[3].startswith(_UNROLL):
            features["unroll_limit"] = max(features.get("unroll_limit", 0), int(step[3][len(_UNROLL) :]))
        elif code == "CA":
            features["deepest_compute_at"] = max(features.get("deepest_compute_at", 0), step[3])
    for levels, loops in splits.items():
        features |= _of_splits(f"split{levels}", loops)
    return features


def _of_splits(name: str, loops: list[tuple[int, list[int]]]) -> dict[str, float]:
    extents, factors = zip(*loops, strict=True)
    levels = [prod(level) for level in zip(*factors, strict=True)]
    extent, tile = prod(extents), prod(levels)
    features = {f"{name}.extent": extent, f"{name}.tile": tile, f"{name}.tiles": extent / tile}
    for index, size in enumerate(levels):
        features[f"{name}.level_{index}"] = size
    if len(levels) > 2:
        features[f"{name}.inner_tile"] = levels[-2] * levels[-1]
    # Counted from the innermost loop, whose place in memory is the same for any number of loops.
    for index, loop in enumerate(factors[::-1][:_LOOPS_NAMED]):
        features[f"{name}.loop_{index}.tile"] = prod(loop)
        features[f"{name}.loop_{index}.innermost"] = loop[-1]
    return features
