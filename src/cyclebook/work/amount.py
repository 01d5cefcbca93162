"""An amount of work, and the check on the numbers from a log that it is reckoned from."""

from typing import NamedTuple


class Work(NamedTuple):
    """Sure lower bounds for one launch. None where nothing is sure."""

    flop: float | None = None
    bytes: float | None = None


def are_sizes(*values: object) -> bool:
    """A dynamic dimension is logged as -1 or as text, and bounds nothing."""
    return all(type(value) is int and value > 0 for value in values)
