"""Which day a file is kept under."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cyclebook.collection.catalogue import Sighting

FIRST_DAY = date(2015, 1, 1)

# 2026-01-05, 2026/01/05 or 20260105, the last perhaps running on into a time of day.
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-/]?)(\d\d)\2(\d\d)(?:\d{6}|\d{4})?(?!\d)")


class ChosenDay(NamedTuple):
    day: date
    from_path: bool
    notes: list[str]


def dates_in(path: str) -> list[date]:
    """Nearest to the file's own name first."""
    found = []
    for year, _, month, day in reversed(_DATE.findall(path)):
        with suppress(ValueError):
            found.append(date(int(year), int(month), int(day)))
    return found


def without_dates(path: str) -> str:
    return _DATE.sub("", path)


def choose_day(
    sighting: Sighting, declared: date | None, started: datetime | None, zone: ZoneInfo
) -> ChosenDay:
    # Bounded by the day of collection, not by today, so that a file's day never moves with the clock.
    last_day = sighting.first_seen.astimezone(zone).date()
    candidates = [
        *(("the date in its path", day) for day in dates_in(sighting.path)),
        ("the date in run.toml", declared),
        ("its recorded start", started and started.astimezone(zone).date()),
        ("its modification time", sighting.modified.astimezone(zone).date()),
    ]
    notes: list[str] = []
    for rule, day in candidates:
        if day and FIRST_DAY <= day <= last_day:
            return ChosenDay(day, rule.endswith("path"), notes)
        if day:
            notes.append(f"{rule}, {day}, is outside {FIRST_DAY} to {last_day} and was passed over")
    return ChosenDay(last_day, False, notes)


def days_from(first: date, last: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((last - first).days + 1)]
