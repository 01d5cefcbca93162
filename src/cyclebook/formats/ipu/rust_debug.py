"""Turns Rust's debug text, such as `Strided { rows: 2 }`, into plain values."""

import math
import re
from collections import deque
from typing import Any

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(?:[\w.+-]|::)+|\S')
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?(e-?\d+)?")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


def parse_debug_text(text: str) -> Any:
    """A struct becomes an object with its name under "kind". Text that is no debug text stays as it is."""
    tokens = deque(_TOKEN.findall(text))
    try:
        value = _value(tokens)
    except (IndexError, ValueError, RecursionError):
        return text
    return text if tokens else value


def _value(tokens: deque[str]) -> Any:
    token = tokens.popleft()
    if token in ("(", "["):
        return _items(tokens, token)
    if token[0] == '"' and len(token) > 1:
        return token[1:-1]
    if _NUMBER.fullmatch(token) and math.isfinite(float(token)):
        return int(token) if token.lstrip("-").isdigit() else float(token)
    if not token[0].isalpha():
        raise ValueError(token)
    if not tokens or tokens[0] not in ("{", "("):
        return {"true": True, "false": False}.get(token, token)
    opener = tokens.popleft()
    items = _items(tokens, opener)
    if opener == "(":
        return {"kind": token, "values": items}
    # A struct's own field called `kind` must not replace its name.
    return {"kind": token} | {"kind_" if name == "kind" else name: value for name, value in items}


def _items(tokens: deque[str], opener: str) -> list[Any]:
    items = []
    while tokens[0] != _CLOSERS[opener]:
        items.append(_field(tokens) if opener == "{" else _value(tokens))
        if tokens[0] == ",":
            tokens.popleft()
    tokens.popleft()
    return items


def _field(tokens: deque[str]) -> tuple[str, Any]:
    name = tokens.popleft()
    if tokens.popleft() != ":":
        raise ValueError(name)
    return name, _value(tokens)
