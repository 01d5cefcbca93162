"""Merges the facts of a folder's sidecars for one log in that folder."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from operator import itemgetter

from cyclebook.formats.interface import Facts


class FolderSidecars:
    """One tool's sidecars in one folder, by file name."""

    def __init__(self, sidecars: Mapping[str, Facts]) -> None:
        self._names = sorted(sidecars)
        self._facts = [sidecars[name] for name in self._names]
        self._merged: dict[tuple[int, int], Facts] = {}

    def facts_for(self, log_name: str) -> Facts:
        """Fact by fact, the sidecar whose name shares the longest prefix with the log's wins.

        One folder may hold many runs, and `42_agent_info.csv` belongs to `42_kernel_trace.csv`.
        """
        # Names with a prefix are a range of the sorted names. Each range is merged once for all logs.
        ranges = [(0, len(self._names))]
        for length in range(1, len(log_name) + 1):
            low, high = ranges[-1]
            if high - low < 2:
                break
            prefix = itemgetter(slice(length))
            low = bisect_left(self._names, prefix(log_name), low, high, key=prefix)
            high = bisect_right(self._names, prefix(log_name), low, high, key=prefix)
            if (low, high) != ranges[-1]:
                ranges.append((low, high))
        for low, high in ranges:
            if (low, high) not in self._merged:
                self._merged[low, high] = _merge(self._facts[low:high])
        return _merge(self._merged[one] for one in ranges)


def _merge(weakest_first: Iterable[Facts]) -> Facts:
    merged = Facts()
    for facts in weakest_first:
        merged.started = facts.started or merged.started
        merged.devices = facts.devices or merged.devices
        merged.ceilings.update(facts.ceilings)
        merged.environment.update(facts.environment)
    return merged
