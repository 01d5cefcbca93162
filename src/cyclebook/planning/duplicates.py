"""Finds files that hold the same bytes, and lets only one of them count."""

from collections import defaultdict
from datetime import date
from itertools import chain

from cyclebook.planning.days import without_dates
from cyclebook.planning.planned import PlannedFile


def set_duplicates_aside(files: list[PlannedFile]) -> None:
    logs = sorted((file for file in files if file.counts), key=lambda file: (file.day, file.sighting.path))
    # A copy taken while a log was still growing is counted from the grown log.
    outgrown = {old.digest.content_sha256: log for log in reversed(logs) for old in log.stands_for}
    owners: dict[str, _Owners] = defaultdict(_Owners)
    for log in logs:
        content = log.digest.content_sha256
        grown = outgrown.get(content)
        longer = [grown] if grown and grown.digest.content_sha256 != content else []
        candidates = chain(longer, owners[content].candidates_for(log))
        owner = next((other for other in candidates if not _is_repeat(log, other)), None)
        if owner is None:
            owners[content].add(log)
        else:
            version = "an earlier version of " if owner in longer else ""
            log.set_aside(
                "duplicate", f"the same bytes as {version}{owner.sighting.path} of {owner.day}", owner
            )


class _Owners:
    """The files with one content that count. A deterministic device adds one every night."""

    def __init__(self) -> None:
        self._files: list[PlannedFile] = []
        # Places in `_files`, by path and by the date in the path. None stands for no such date.
        self._places: dict[str | date | None, list[int]] = defaultdict(list)

    def add(self, log: PlannedFile) -> None:
        for key in (log.sighting.path, log.day if log.dated_by_path else None):
            self._places[key].append(len(self._files))
        self._files.append(log)

    def candidates_for(self, log: PlannedFile) -> list[PlannedFile]:
        """Those that `log` could be a copy of, in the order in which they were added."""
        if not (log.dated_by_path and self._files):
            return self._files
        # All have one name, so the first settles it for the rest that lie under other dates.
        places = {0}.union(*(self._places[key] for key in (log.sighting.path, log.day, None)))
        return [self._files[place] for place in sorted(places)]


def _is_repeat(log: PlannedFile, other: PlannedFile) -> bool:
    """Whether equal bytes are a second run: a deterministic device repeats itself."""
    if log.sighting.path == other.sighting.path:
        return not log.digest.has_timestamps
    names = {without_dates(file.sighting.path).rpartition("/")[2] for file in (log, other)}
    return log.dated_by_path and other.dated_by_path and log.day != other.day and len(names) == 1
