"""The few lines that close a run."""

from collections import Counter
from typing import TYPE_CHECKING

from cyclebook.changes.wording import coverage
from cyclebook.cli.output import plain
from cyclebook.planning.digests import Digest, Parsed
from cyclebook.store import Store
from cyclebook.tables import CHANGES, FILES, MODEL_SCORES, WATCHED

if TYPE_CHECKING:
    from cyclebook.pipelines.night import Outcome

_MOST_LISTED = 5


def print_summary(outcome: "Outcome", store: Store, device: str | None) -> None:
    lines = [] if outcome.new_files is None else [("New files", f"{outcome.new_files:,}")]
    if device and not outcome.new_files:
        lines.append(("Note", "--device names only new files. Name those collected before in a run.toml."))
    lines += _reread(outcome.parsed)
    lines += (
        _rebuilt(outcome, store) if outcome.days else [("Days", "nothing new: every table is up to date")]
    )
    if "cost_models" in outcome.published:
        statuses = Counter(store.tables.read(MODEL_SCORES)["status"].to_pylist())
        lines.append(
            ("Models", f"{statuses['fitted']:,} fitted, {statuses['too_little_data']:,} with too little data")
        )
    if "changes" in outcome.published:
        kinds = Counter(
            f"{event['kind']} ({event['status']})"
            for event in store.tables.read(CHANGES).to_pylist()
            if event["is_open"]
        )
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        lines.append(
            (
                "Changes",
                f"{listed}: see `cyclebook changes`"
                if kinds
                else f"none open. {coverage(store.tables.read(WATCHED).to_pylist())}",
            )
        )
    if outcome.warnings:
        lines.append(("Checks", f"{', '.join(dict.fromkeys(outcome.warnings))} warned"))
    lines.append(("Report", store.objects.address("reports/latest/index.html")))
    for label, text in lines:
        print(f"{label:<13} {plain(text)}")


def _rebuilt(outcome: "Outcome", store: Store) -> list[tuple[str, str]]:
    files = store.tables.read(FILES, outcome.days).sort_by("path").to_pylist()
    outcomes = Counter(file["outcome"] for file in files)
    span = " to ".join(dict.fromkeys(map(str, (outcome.days[0], outcome.days[-1]))))
    faults = [
        f"{file['path']}: {file['reason']}"
        for file in files
        if file["outcome"] in ("partial", "empty", "unrecognised", "unreadable")
    ]
    return [
        ("Days", f"{len(outcome.days):,} rebuilt ({span})"),
        ("Their files", ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common()) or "none"),
        *_listed(faults),
        ("Measurements", f"{sum(file['measurements'] for file in files):,}"),
        ("Quarantined", f"{sum(file['quarantined'] for file in files):,}"),
    ]


def _reread(parsed: list[Parsed]) -> list[tuple[str, str]]:
    def told(digest: Digest) -> str:
        if not digest.records:
            return digest.format or digest.refusal
        return f"{digest.records:,} {digest.format} records ({digest.malformed:,} malformed)"

    again = [(name, told(before), told(after)) for name, before, after in parsed if before]
    changed = [f"{name}: was {before}, now {after}" for name, before, after in again if before != after]
    return (
        [("Read again", f"{len(again):,}, as their parsers have changed"), *_listed(changed)] if again else []
    )


def _listed(items: list[str]) -> list[tuple[str, str]]:
    rest = [f"and {len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
    return [("", f"  {item}") for item in items[:_MOST_LISTED] + rest]
