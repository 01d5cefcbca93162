"""Gives one run id to the logs of a program's parallel processes, so that eight ranks count as one run."""

from collections import defaultdict
from datetime import timedelta

from cyclebook.planning.planned import PlannedFile

# A clock that counts from the start of a capture reads less than this, and overlaps every other capture's.
_HOST_CLOCK_NS = 600 * 10**9
_WRITTEN_TOGETHER = timedelta(minutes=10)


def share_runs_among_processes(files: list[PlannedFile]) -> None:
    """Joins logs of one folder and format that were written together, and whose launches overlap in time."""
    groups = defaultdict(list)
    for file in files:
        span = file.digest.signature.span_ns if file.counts and file.digest.signature else None
        if span and span[0] > _HOST_CLOCK_NS:
            groups[file.day, file.sighting.path.rpartition("/")[0], file.digest.format].append((span, file))
    for group in groups.values():
        runs: list[list[PlannedFile]] = []
        start = end = 0
        for (first, last), file in sorted(group, key=lambda pair: pair[0]):
            if start < first < end and _written_together(file, runs[-1][0]):
                runs[-1].append(file)
                end = max(end, last)
            else:
                runs.append([file])
                start, end = first, last
        for processes in runs:
            earliest = min(processes, key=lambda file: (file.known_since, file.run_id))
            for file in (one for process in processes for one in (process, *process.stands_for)):
                file.run_id, file.run_at = earliest.run_id, earliest.run_at


def _written_together(one: PlannedFile, other: PlannedFile) -> bool:
    apart = abs(one.sighting.modified - other.sighting.modified)
    return apart < _WRITTEN_TOGETHER and one.sighting.path != other.sighting.path
