"""How much JSON is too much. Each limit is far above what any tool that we read writes."""

import re
from itertools import accumulate

# One record, or one top-level field beside the records. The array of records itself has no limit.
LONGEST_VALUE_CHARACTERS = 1 << 26
# Arrays and objects inside one another, within one value or line.
DEEPEST_NESTING = 200

TOO_DEEP = f"nested deeper than the limit of {DEEPEST_NESTING} levels"

_NO_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^"\[\]{}]+')


def is_too_deep(text: str) -> bool:
    # This runs on every line. Most have one object, and finding that out is far quicker than counting.
    objects = text.count("{") if text.find("{", 1) > 0 else 1
    if text.count("[") + objects <= DEEPEST_NESTING:
        return False
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in _NO_BRACKETS.sub("", text))
    return any(depth > DEEPEST_NESTING for depth in depths)
