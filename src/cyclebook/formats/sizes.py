"""Checks the numbers from a log before a work bound multiplies them."""


def are_sizes(*values: object) -> bool:
    """Whether all are positive integers. A dynamic dimension is logged as -1 or as text."""
    return all(type(value) is int and value > 0 for value in values)
