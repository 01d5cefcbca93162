"""Finds files that hold the same bytes, and lets only one of them count."""

from collections import defaultdict

from cyclebook.planning.days import without_dates
from cyclebook.planning.planned import PlannedFile


def set_duplicates_aside(files: list[PlannedFile]) -> None:
    logs = sorted((file for file in files if file.counts), key=lambda file: (file.day, file.sighting.path))
    # A copy taken while a log was still growing is counted from the grown log.
    outgrown = {old.digest.content_sha256: log for log in reversed(logs) for old in log.stands_for}
    owners: dict[str, list[PlannedFile]] = defaultdict(list)
    for log in logs:
        content = log.digest.content_sha256
        grown = outgrown.get(content)
        rivals = [grown] if grown and grown.digest.content_sha256 != content else []
        owner = next((rival for rival in rivals + owners[content] if not _is_repeat(log, rival)), None)
        if owner is None:
            owners[content].append(log)
        else:
            version = "an earlier version of " if owner in rivals else ""
            log.set_aside(
                "duplicate", f"the same bytes as {version}{owner.sighting.path} of {owner.day}", owner
            )


def _is_repeat(log: PlannedFile, other: PlannedFile) -> bool:
    """Whether equal bytes are a second run: a deterministic device repeats itself."""
    if log.sighting.path == other.sighting.path:
        return not log.digest.clocked
    names = {without_dates(file.sighting.path).rpartition("/")[2] for file in (log, other)}
    return log.dated_by_path and other.dated_by_path and log.day != other.day and len(names) == 1
