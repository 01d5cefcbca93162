"""Names an AMD GPU from what its driver reports, and reads the small tables that describe one."""

import re
from collections.abc import Iterator
from typing import Any

from cyclebook.errors import LogError
from cyclebook.formats.interface import Source
from cyclebook.formats.text.delimited import Layout, read_delimited

# What the driver says when it does not know the product.
_NO_MODEL = re.compile(r"(?:AMD )?Radeon(?: ?\(TM\))? Graphics|unknown|ip discovery|gfx\w+|", re.IGNORECASE)
# 104 compute units fit both an MI210 and one die of an MI250.
_BY_COMPUTE_UNITS = {("gfx908", 120): "MI100", ("gfx90a", 104): "MI200", ("gfx90a", 110): "MI250X"}
_FAMILY = re.compile(r"mi200|.*MI250X ?/ ?MI250", re.IGNORECASE)


def model_name(product: str | None, target: str | None, compute_units: int | None) -> str | None:
    """The product, or what its target and size show. A target alone may be one of several models."""
    model = None if _NO_MODEL.fullmatch(product or "") else product
    if not target or not compute_units or (model and not _FAMILY.fullmatch(model)):
        return model
    return _BY_COMPUTE_UNITS.get((target, compute_units)) or model or f"{target} ({compute_units} CU)"


def sidecar_rows(source: Source, layout: Layout, numbers: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
    """Each sound row, by the layout's column names. After the last, any damaged row is an error."""
    problem = None
    for cells in read_delimited(source, layout):
        kinds = dict.fromkeys(layout.integers, cells.integers) | dict.fromkeys(numbers, cells.numbers)
        rows = cells.records({name: kinds.get(name, cells.text)(name) for name in layout.columns})
        for row in rows.to_pylist():
            problem = problem or row.get("failure")
            if not row.get("failure"):
                yield row
    if problem:
        raise LogError(problem)
