"""What a section of the report hands to the page."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


class Finding(NamedTuple):
    subject: str
    detail: str
    anchor: str = ""


@dataclass(frozen=True)
class Headline:
    """A question and its answer, for the first screen."""

    question: str
    answer: str
    tone: Literal["good", "warning", "neutral"]
    context: str = ""
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    """`name` is its anchor, its key in `summary.json` and its template, which is given `view`."""

    name: str
    title: str
    view: dict[str, Any]
    summary: dict[str, Any]
    headline: Headline | None = None
    has_charts: bool = False
