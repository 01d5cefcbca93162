"""What a column's name alone says about it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|mseconds?|millis|milliseconds?",
    "us": "[uμ](?:s|secs?|seconds?)|micros|microseconds?",
    "ns": "ns|nsecs?|nseconds?|nanos|nanoseconds?",
}
# Part of every name that `time_in` accepts, so that most rows are seen at a glance to be no header.
TIME_HINT = "tim|duration|latenc|elapsed|[mnuµμ]s|sec|millis|micros|nanos|(?:run|trial|rep|repeat|t)[0-9]*s"

_TIME = "times?|timings?|runtimes?|walltime|durations?|latency|latencies|elapsed"
_REPEAT = f"{_TIME}|t|run|trial|rep|repeat|sample|iter|iteration"
_NOT_A_KERNELS = (
    "compil.*|build|jit|tun(?:e|ing)|search|setup|init|load|verif.*|warmup|overhead|copy|memcpy|transfer|h2d|d2h"
    "|htod|dtoh|queue|wait|total|sum|cumulative|start|begin|end|stop|stamp|timestamp|date|epoch|unix|timeout"
    "|limit|budget|min|minimum|max|maximum|std|stdev|stddev|sd|dev|deviation|var|variance|err|error|stderr"
    "|ci|iqr|mad|p(?!50)[0-9]+|ref|reference|baseline|predicted|estimated?|expected|diff|delta"
)
_OUTCOME = (
    "[kmgtp]?flop(?:s|ps)?|[gt]ops|[kmgt]i?bp?s|throughput|bandwidth|bw|fps|qps|speedup|slowdown|perf"
    "|performance|efficiency|util|utili[sz]ation|occupancy|power|watts?|energy|joules?|temp|temperature|cycles"
    "|std|stdev|stddev|stderr|variance|cv|noise|err|error|mean|median|avg|average|score|loss|accuracy|cost"
    "|pct|percent|percentage|misses|hits|metrics|stats|results?"
)


class Time(NamedTuple):
    """A column that holds a time."""

    unit: str | None
    # Its words, less the unit and any number of a repeat: columns with one stem are repeats.
    stem: tuple[str, ...]
    # Not so for a compile time, a deviation, a total or a clock reading.
    may_be_the_kernels: bool
    # Whether it has a word such as "time", and not only a unit.
    is_called_a_time: bool


def spelled_alike(names: Sequence[str]) -> list[str]:
    """Names in lower case with underscores, so that `Block Size` and `block_size` make one series."""
    joined = [re.sub(r"[\s_-]+", "_", name.strip()) for name in names]
    # `N` beside `n` is another size.
    spellings = Counter(name.lower() for name in set(joined))
    return [name.lower() if spellings[name.lower()] == 1 else name for name in joined]


def unit_named(text: str) -> str | None:
    return next((unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, text.casefold())), None)


@lru_cache(maxsize=1 << 12)
def time_in(name: str) -> Time | None:
    if _is_rate(name):
        return None
    words = [word for word in _words(name) if word != "in"]
    if words[-2:] in (["per", "iter"], ["per", "iteration"], ["per", "call"], ["per", "launch"]):
        words = words[:-2]
    units = [word for word in words if unit_named(word)]
    rest = [word for word in words if word not in units[-1:]]
    stem = [word.rstrip("0123456789") for word in rest if not word.isdigit()]
    is_called_a_time = _any(_TIME, stem)
    is_repeat = bool(stem) and _any(_REPEAT, stem[-1:])
    if not is_called_a_time:
        # `stride_s`, `NS` and `ms_tile` are sizes.
        is_bracketed = bool(re.search(r"[(\[]\s*\w+\s*[)\]]\s*$", name))
        is_doubtful = units[-1:] == ["s"] or (not rest and units[-1:] == ["ns"])
        if not units or words[-1] != units[-1] or (is_doubtful and not is_bracketed and not is_repeat):
            return None
    elif _any("steps?|units?|zone|tiles?|blocks?|dims?|num|n|size", stem):
        return None
    unit = unit_named(units[-1]) if len({*map(unit_named, units)}) == 1 else None
    return Time(unit, tuple(stem if is_repeat else rest), not _any(_NOT_A_KERNELS, rest), is_called_a_time)


def is_outcome(name: str) -> bool:
    """Whether a run produced this column, so that it must not be taken for a parameter."""
    return bool(time_in(name)) or _is_rate(name) or _any(_OUTCOME, [*_words(name), name.lower()])


def _is_rate(name: str) -> bool:
    return bool(
        re.search(
            r"%|(?:\b|_)per[\s_]*(?:s|sec|second|[mun]s)\b|(?<!time)/\s*(?:s|sec|[mun]s)\b", name.lower()
        )
    )


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).casefold()
    # `DURATIONNS` has lost the case that parted its words.
    return re.findall(r"[^\W_]+", re.sub(r"(time|duration|latency)([mun]s)\b", r"\1 \2", spaced))


def _any(pattern: str, words: Sequence[str]) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)
