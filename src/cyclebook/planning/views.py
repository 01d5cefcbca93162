"""Finds the files that are views of one run (a trace, its summary, its counters), and lets one count.

A shared folder only makes two files candidates. What joins them is their timestamps, totals or kernels.
The file that counts is called the primary.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from cyclebook.planning.candidates import Indices, Log, LogColumns, Mask, candidate_pairs
from cyclebook.planning.planned import PlannedFile

# rocprofv3 and its front ends give each counter pass a folder.
_PASS_FOLDER = re.compile(r"(?<![^/])(?:pmc|pass)_?\d+/")
_SAME_NIGHT_S = 12 * 3600
_TOTALS_TOLERANCE = 1e-6
# With fewer records than these, files in different folders could agree by chance.
_CONVINCING_TIMESTAMPS = 3
_CONVINCING_DURATIONS = 20


class _Rule(NamedTuple):
    # The start of the view's `reason`.
    evidence: str
    # Logs are compared only if this is the same, and true, for both.
    key: Callable[[Log], Hashable]
    # Which (view, primary) pairs fit.
    matches: Callable[[LogColumns, Indices, Indices], Mask]
    # Whether the primary can still take the view, given the views that it has taken so far.
    has_room: Callable[[Log, Log], bool]


def set_views_aside(files: list[PlannedFile]) -> None:
    logs = [
        Log(file, file.digest.format, signature, _PASS_FOLDER.sub("", file.sighting.path).rpartition("/")[0])
        for file in files
        if file.counts
        and file.digest.format
        and (signature := file.digest.signature)
        and (signature.launches or signature.untimed)
    ]
    if not logs:
        return
    logs.sort(key=_rank)
    columns, counts = LogColumns(logs), [True] * len(logs)
    for rule in _RULES:
        keys = [counted and rule.key(log) for log, counted in zip(logs, counts, strict=True)]
        for view, primary in candidate_pairs(columns, keys, rule.matches):
            if counts[view] and counts[primary] and rule.has_room(logs[view], logs[primary]):
                _join(logs[view], logs[primary], f"{rule.evidence} {logs[primary].file.sighting.path}")
                counts[view] = False
    groups = defaultdict(list)
    for log in logs:
        if log.file.counts:
            groups[_place(log), log.file.day].append(log)
    for group in groups.values():
        _join_summary_of_processes(group)


def _rank(log: Log) -> tuple[object, ...]:
    """The lowest counts: timed before untimed, launches before a summary, whole before damaged."""
    digest, signature, kind = log.file.digest, log.signature, log.format.kind
    quality = (not signature.launches, kind == "summary", digest.malformed, not digest.has_timestamps)
    is_counter_pass = kind == "launches" and bool(signature.counters)
    return (*quality, is_counter_pass, not digest.names_device, log.file.day, log.file.sighting.path)


def _join(view: Log, primary: Log, reason: str) -> None:
    adds = view.format.kind == "launches" and _has_new_counters(view, primary)
    if adds:
        primary.file.counters.append(view.file)
    primary.file.counters += view.file.counters
    view.file.set_aside(
        "view", f"{reason}, which counts{', and gets its counters' if adds else ''}", primary.file
    )


def _has_new_counters(view: Log, primary: Log) -> bool:
    for file in (primary.file, *primary.file.counters):
        if file.digest.signature and file.digest.signature.counters == view.signature.counters:
            return False
    return bool(view.signature.counters)


def _has_new_format(view: Log, primary: Log) -> bool:
    views = [file for file in primary.file.stands_for if file.outcome == "view"]
    return all(file.digest.format != view.format.name for file in views)


def _same_timestamps(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    same_folder = logs.folder[view] == logs.folder[primary]
    return np.asarray(same_folder | (logs.launches[view] >= _CONVINCING_TIMESTAMPS))


def _formats_differ(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    return np.asarray(logs.format[view] != logs.format[primary])


def _same_durations(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    return (logs.records[view] >= _CONVINCING_DURATIONS) & _formats_differ(logs, view, primary)


def _same_total(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    one, other = logs.total_s[view], logs.total_s[primary]
    close: Mask = abs(one - other) <= _TOTALS_TOLERANCE * np.maximum(abs(one), abs(other))
    return close & _formats_differ(logs, view, primary)


def _summarises_damaged(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    return np.asarray(
        logs.is_summary[view]
        & logs.is_trace[primary]
        & logs.is_partial[primary]
        & (logs.launches[primary] > 0)
        & (logs.launches[primary] < logs.launches[view])
        & (logs.total_s[primary] < logs.total_s[view])
        & (logs.seconds_apart(view, primary) < _SAME_NIGHT_S)
    )


def _is_counter_pass(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    is_new = logs.has_counters[view] & (logs.counters[view] != logs.counters[primary])
    # A pass with times of its own is worth keeping as a run, unless it clearly belongs to this one.
    belongs = logs.has_untimed[view] | (logs.seconds_apart(view, primary) < _SAME_NIGHT_S)
    both_traces = logs.is_trace[view] & logs.is_trace[primary]
    return np.asarray(both_traces & (logs.launches[primary] > 0) & is_new & belongs)


def _is_uneven_counter_pass(logs: LogColumns, view: Indices, primary: Indices) -> Mask:
    return np.asarray(logs.has_untimed[view] & _is_counter_pass(logs, view, primary))


def _place(log: Log) -> tuple[str, str]:
    return log.folder, log.format.tool


# Strongest evidence first.
_RULES = (
    _Rule("the same timestamps as", lambda log: log.signature.clock, _same_timestamps, lambda *_: True),
    _Rule("the same times as", lambda log: log.signature.durations, _same_durations, _has_new_format),
    _Rule(
        "the same totals as",
        lambda log: log.signature.launches and (_place(log), log.signature.launches),
        _same_total,
        _has_new_format,
    ),
    _Rule("a summary of the damaged", _place, _summarises_damaged, _has_new_format),
    _Rule(
        "the same kernels as",
        lambda log: (_place(log), log.signature.kernel_counts),
        _is_counter_pass,
        _has_new_counters,
    ),
    _Rule(
        "other counts of the kernels in",
        lambda log: (_place(log), log.signature.kernels),
        _is_uneven_counter_pass,
        _has_new_counters,
    ),
)


def _join_summary_of_processes(group: list[Log]) -> None:
    """One summary can cover a run whose processes each wrote a trace."""
    traces = [log for log in group if log.format.kind == "launches" and log.signature.launches]
    launches = sum(log.signature.launches for log in traces)
    total_s = sum(log.signature.total_s for log in traces)
    for log in group:
        if (
            traces
            and log.format.kind == "summary"
            and log.signature.launches == launches
            and math.isclose(log.signature.total_s, total_s, rel_tol=_TOTALS_TOLERANCE)
        ):
            first = traces[0].file.sighting.path
            _join(log, traces[0], f"the totals of {len(traces)} traces, the first being {first}")
