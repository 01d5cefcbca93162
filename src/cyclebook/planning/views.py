"""Finds the files that are views of one run (a trace, its summary, its counters), and lets one count.

A shared folder only makes two files candidates. What joins them is their timestamps, totals or kernels.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter

from cyclebook.formats import Format
from cyclebook.formats.registry import formats
from cyclebook.planning.planned import PlannedFile
from cyclebook.planning.signatures import Signature
from cyclebook.reading.sidecars import shared_start

# rocprofv3 and its front ends give each counter pass a folder.
_PASS_FOLDER = re.compile(r"(?<![^/])(?:pmc|pass)_?\d+/")
_SAME_NIGHT = timedelta(hours=12)
# With fewer records than these, files in different folders could agree by chance.
_CONVINCING_TIMESTAMPS = 3
_CONVINCING_DURATIONS = 20
# More than the counter passes of one run.
_NEIGHBOURS = 32


@dataclass(eq=False)
class _Log:
    file: PlannedFile
    format: Format
    sign: Signature
    folder: str

    @property
    def rank(self) -> tuple[object, ...]:
        """The lowest counts: timed before untimed, launches before a summary, whole before damaged."""
        digest = self.file.digest
        quality = (
            not self.sign.launches,
            self.format.kind == "summary",
            digest.malformed,
            not digest.clocked,
        )
        plainest = self.format.kind == "launches" and bool(self.sign.counters)
        return (*quality, plainest, not digest.names_device, self.file.day, self.file.sighting.path)

    def apart(self, other: "_Log") -> timedelta:
        return abs(self.file.sighting.modified - other.file.sighting.modified)


def set_views_aside(files: list[PlannedFile]) -> None:
    logs = [
        _Log(
            file,
            formats()[file.digest.format],
            sign,
            _PASS_FOLDER.sub("", file.sighting.path).rpartition("/")[0],
        )
        for file in files
        if file.counts
        and file.digest.format
        and (sign := file.digest.signature)
        and (sign.launches or sign.untimed)
    ]
    logs.sort(key=lambda log: log.rank)
    for evidence, group_by, agree in _RULES:
        for group in _groups(logs, group_by):
            pairs = [pair for pair in _near_pairs(group) if not _told_apart(*pair) and agree(*pair)]
            for view, lead in sorted(pairs, key=_distance):
                # Tried again, since a lead takes only one view of each kind.
                if view.file.counts and lead.file.counts and agree(view, lead):
                    _join(view, lead, f"{evidence} {lead.file.sighting.path}")
    for group in _groups(logs, lambda log: (log.folder, log.format.tool, log.file.day)):
        _join_summary_of_processes(group)


def _groups(logs: list[_Log], key: Callable[[_Log], Hashable]) -> Iterator[list[_Log]]:
    groups: dict[Hashable, list[_Log]] = defaultdict(list)
    for log in logs:
        if log.file.counts and (shared := key(log)):
            groups[shared].append(log)
    return (group for group in groups.values() if len(group) > 1)


def _near_pairs(ranked: list[_Log]) -> Iterator[tuple[_Log, _Log]]:
    """(view, lead) for logs close in time, name or total. A folder can hold years of nightly runs."""
    pairs: set[tuple[int, int]] = set()
    for closeness in ("file.sighting.modified", "file.sighting.path", "sign.total_s"):
        values = list(map(attrgetter(closeness), ranked))
        order = sorted(range(len(ranked)), key=values.__getitem__)
        for step in range(1, _NEIGHBOURS + 1):
            pairs.update((max(pair), min(pair)) for pair in zip(order, order[step:], strict=False))
    return ((ranked[view], ranked[lead]) for view, lead in sorted(pairs))


def _told_apart(view: _Log, lead: _Log) -> bool:
    one, other = view.file, lead.file
    dated_apart = one.dated_by_path and other.dated_by_path and one.day != other.day
    return dated_apart or one.sighting.path == other.sighting.path


def _distance(pair: tuple[_Log, _Log]) -> tuple[object, ...]:
    view, lead = pair
    return -shared_start(view.file.sighting.path, lead.file.sighting.path), view.apart(lead)


def _join(view: _Log, lead: _Log, reason: str) -> None:
    adds = view.format.kind == "launches" and view.sign.counters not in ("", *_counter_sets(lead))
    if adds:
        lead.file.counters.append(view.file)
    lead.file.counters += view.file.counters
    view.file.set_aside(
        "view", f"{reason}, which counts{', and gets its counters' if adds else ''}", lead.file
    )


def _counter_sets(lead: _Log) -> set[str]:
    return {
        file.digest.signature.counters for file in (lead.file, *lead.file.counters) if file.digest.signature
    }


def _lacks_format(lead: _Log, view: _Log) -> bool:
    views = [file for file in lead.file.stands_for if file.outcome == "view"]
    return all(file.digest.format != view.format.name for file in (lead.file, *views))


def _same_timestamps(view: _Log, lead: _Log) -> bool:
    return view.folder == lead.folder or view.sign.launches >= _CONVINCING_TIMESTAMPS


def _same_durations(view: _Log, lead: _Log) -> bool:
    return view.file.digest.records >= _CONVINCING_DURATIONS and _lacks_format(lead, view)


def _same_total(view: _Log, lead: _Log) -> bool:
    return math.isclose(view.sign.total_s, lead.sign.total_s, rel_tol=1e-6) and _lacks_format(lead, view)


def _summarises_damaged(view: _Log, lead: _Log) -> bool:
    return (
        (view.format.kind, lead.format.kind, lead.file.outcome) == ("summary", "launches", "partial")
        and 0 < lead.sign.launches < view.sign.launches
        and lead.sign.total_s < view.sign.total_s
        and view.apart(lead) < _SAME_NIGHT
        and _lacks_format(lead, view)
    )


def _is_counter_pass(view: _Log, lead: _Log) -> bool:
    is_new = view.sign.counters not in ("", *_counter_sets(lead))
    # A pass with times of its own is worth keeping as a run, unless it clearly belongs to this one.
    belongs = bool(view.sign.untimed) or view.apart(lead) < _SAME_NIGHT
    return (
        view.format.kind == lead.format.kind == "launches" and bool(lead.sign.launches) and is_new and belongs
    )


def _is_uneven_counter_pass(view: _Log, lead: _Log) -> bool:
    return bool(view.sign.untimed) and _is_counter_pass(view, lead)


def _beside(log: _Log) -> tuple[str, str]:
    return log.folder, log.format.tool


# Strongest evidence first: what to say, which logs to compare, and what else must hold.
_RULES: tuple[tuple[str, Callable[[_Log], Hashable], Callable[[_Log, _Log], bool]], ...] = (
    ("the same timestamps as", lambda log: log.sign.clock, _same_timestamps),
    ("the same times as", lambda log: log.sign.durations, _same_durations),
    ("the same totals as", lambda log: log.sign.launches and (_beside(log), log.sign.launches), _same_total),
    ("a summary of the damaged", _beside, _summarises_damaged),
    ("the same kernels as", lambda log: (_beside(log), log.sign.census), _is_counter_pass),
    ("other counts of the kernels in", lambda log: (_beside(log), log.sign.kernels), _is_uneven_counter_pass),
)


def _join_summary_of_processes(group: list[_Log]) -> None:
    """One summary can cover a job whose processes each wrote a trace."""
    traces = [log for log in group if log.format.kind == "launches" and log.sign.launches]
    launches, total_s = sum(log.sign.launches for log in traces), sum(log.sign.total_s for log in traces)
    for log in group:
        if (
            log.format.kind == "summary"
            and log.sign.launches == launches
            and math.isclose(log.sign.total_s, total_s, rel_tol=1e-6)
        ):
            _join(
                log,
                traces[0],
                f"the totals of {len(traces)} traces, the first being {traces[0].file.sighting.path}",
            )
