"""An event in words, for the terminal, alerts and the report."""

from cyclebook.changes.events import Row
from cyclebook.wording import clip, count, duration


def what_happened(event: Row) -> str:
    if event["kind"] == "quiet":
        return f"went quiet when logs were due on {event['first_day']}"
    subject = clip(event["kernel"], 80) + (
        f" ({count(event['series'], 'series', 'series')})" if event["series"] > 1 else ""
    )
    if event["ratio"] is None:
        return f"{subject} {'began to fail' if event['kind'] == 'failing' else 'vanished'}"
    verb = "took" if event["state"] == "fixed" else "takes"
    return f"{subject} {verb} {abs(event['ratio'] - 1):.1%} {'longer' if event['ratio'] > 1 else 'less'}"


def cost(event: Row) -> str:
    lost = event["time_lost_s"]
    return "" if lost is None else f"{'+' if lost > 0 else '−'}{duration(abs(lost))} a run"


def since(event: Row) -> str:
    good, bad = (clip(event[name], 16) for name in ("last_good_build", "first_bad_build"))
    if event["first_bad_build"] is None:
        return str(event["first_day"])
    return f"{event['first_day']}, build {bad if good == bad else f'{good} → {bad}'}"


def coverage(watched: list[Row]) -> str:
    judged, young = (sum(row[name] for row in watched) for name in ("judged", "too_little_history"))
    return f"Series judged: {judged:,}. With too little history to judge (under six runs): {young:,}."
