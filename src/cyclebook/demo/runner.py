"""A simulated shared CI runner: jobs land on a fast or a slow host, with noise of 2% and stray spikes."""

from collections.abc import Mapping
from random import Random

_KERNELS = (
    "argmax",
    "cumsum",
    "dropout",
    "gather",
    "histogram",
    "pad",
    "rope",
    "softmax",
    "topk",
    "transpose",
)
_SLOW_HOST, _SLOW_HOST_SHARE = 1.22, 0.35
_SPIKE_SHARE = 0.02


def timings(random: Random, slowdowns: Mapping[str, float]) -> str:
    host = _SLOW_HOST if random.random() < _SLOW_HOST_SHARE else 1
    lines = ["kernel,size,time_us"]
    for number, kernel in enumerate(_KERNELS):
        spike = random.uniform(1.1, 1.6) if random.random() < _SPIKE_SHARE else 1
        microseconds = (18 + 11 * number) * host * spike * random.lognormvariate(0, 0.02)
        lines.append(f"{kernel},4096,{microseconds * slowdowns.get(kernel, 1):.2f}")
    return "\n".join(lines) + "\n"
