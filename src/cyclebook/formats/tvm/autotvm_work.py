"""The least work in an AutoTVM trial of one of TVM's own convolution or dense templates."""

import re
from math import prod
from typing import Any

from cyclebook.formats.interface import Work
from cyclebook.formats.sizes import are_sizes

_CONVOLUTION = re.compile(r"(depthwise_)?conv2d_nchw(_spatial_pack|_winograd)?\.\w+")
_DENSE = re.compile(r"dense(_small_batch|_large_batch|_tensorcore|_nopack|_int8)?\.\w+")
_DTYPE = re.compile(r"(?:b?float|u?int)(\d{1,2})")


def least_work(kernel: str, workload: dict[str, Any]) -> Work:
    match workload.get("args"):
        case [["TENSOR", list(data), data_type], ["TENSOR", list(weights), weight_type], *rest]:
            if not are_sizes(*data, *weights):
                return Work()
        case _:
            return Work()
    if _DENSE.fullmatch(kernel):
        multiply_adds, elements = _dense(data, weights)
    elif found := _CONVOLUTION.fullmatch(kernel):
        multiply_adds, elements = _convolution(data, weights, rest, depthwise=bool(found[1]))
    else:
        return Work()
    types = [_DTYPE.fullmatch(arg) for arg in (data_type, weight_type, *rest) if isinstance(arg, str)]
    bits = min((int(found[1]) for found in types if found), default=8)
    return Work(flop=2 * multiply_adds, bytes=elements * bits / 8)


def _dense(data: list[int], weights: list[int]) -> tuple[int, int]:
    if len(data) != 2 or len(weights) != 2 or data[1] != weights[1]:
        return 0, 0
    (m, k), n = data, weights[0]
    return m * n * k, m * k + n * k + m * n


def _convolution(data: list[int], weights: list[int], rest: list[Any], depthwise: bool) -> tuple[int, int]:
    """Counts one tap of the window, which allows for Winograd, at the outputs that need no padding."""
    if len(data) != 4 or len(weights) != 4 or len(rest) < 3 or data[1] != weights[0 if depthwise else 1]:
        return 0, 0
    strides, dilations = (arg if isinstance(arg, list) else [arg, arg] for arg in (rest[0], rest[2]))
    if len(strides) != 2 or len(dilations) != 2 or not are_sizes(*strides, *dilations):
        return 0, 0
    positions = data[0] * prod(
        max(0, (size - dilation * (window - 1) - 1) // stride + 1)
        for size, window, stride, dilation in zip(data[2:], weights[2:], strides, dilations, strict=True)
    )
    channel_pairs = weights[0] * weights[1]
    return positions * channel_pairs, positions * (data[1] + (channel_pairs if depthwise else weights[0]))
