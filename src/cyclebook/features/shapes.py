"""Sizes of a workload's arguments, under names that every kernel shares."""

from math import prod
from typing import Any

from cyclebook.features.templates import bytes_of


def sizes(workload: dict[str, Any]) -> dict[str, float]:
    args = workload.get("args")
    if not isinstance(args, list):
        return {}
    tensors = [prod(arg) for arg in args if _is_shape(arg)]
    buffers = [arg for arg in args if isinstance(arg, dict) and isinstance(arg.get("size"), int)]
    features: dict[str, float] = {}
    if elements := tensors + [buffer["size"] for buffer in buffers]:
        features = {
            "tensors": len(elements),
            "elements": sum(elements),
            "largest_elements": max(elements),
            "last_elements": elements[-1],
        }
    widths = [bytes_of(str(buffer.get("type"))) or 0 for buffer in buffers]
    if buffers and all(widths):
        features["buffer_bytes"] = sum(b["size"] * width for b, width in zip(buffers, widths, strict=True))
    return features


def _is_shape(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(size, int) for size in value)
