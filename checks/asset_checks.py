"""The Dagster asset checks: what each is called, and how it is decided."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from statistics import median
from typing import Any

import dagster as dg
import pyarrow as pa

from cyclebook.errors import ContractError
from cyclebook.planning.planned import PlannedFile

_QUIET_AFTER = timedelta(hours=20)
_MOST_LISTED = 20
USUAL_SHARE_DAYS = 28


def _spec(asset: str, name: str, description: str, blocking: bool = False) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=asset, description=description, blocking=blocking)


_CONTRACT = "Great Expectations finds the declared columns, with no nulls or values that they do not allow."

SPECS = {
    "raw_logs": [_spec("raw_logs", "logs_arrived", "Something new has arrived since last night.")],
    "parsed_records": [
        _spec("parsed_records", "days_have_data", "Every day has at least one log with records."),
        _spec("parsed_records", "files_are_whole", "No log is cut off, corrupt or unreadable."),
    ],
    "measurements": [
        _spec("measurements", "table_contract", _CONTRACT, blocking=True),
        _spec("measurements", "record_rules", "No record breaks a rule of the Great Expectations suite."),
        _spec(
            "measurements", "usual_reject_share", "No day has an unusual share of its records in quarantine."
        ),
    ],
    "features": [_spec("features", "table_contract", _CONTRACT, blocking=True)],
    "cost_models": [
        _spec("cost_models", "no_drift", "The earlier models predicted the new rows as well as promised.")
    ],
}


def warn_of(name: str, what: str, faults: Sequence[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not faults,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{what}: {len(faults):,}" if faults else None,
        metadata={what: "; ".join(faults[:_MOST_LISTED])} if faults else {},
    )


def logs_arrived(last_arrival: datetime | None) -> dg.AssetCheckResult:
    recent = last_arrival and datetime.now(UTC) - last_arrival < _QUIET_AFTER
    fault = (
        f"nothing new since {last_arrival:%Y-%m-%d %H:%M} UTC" if last_arrival else "no file was ever found"
    )
    return warn_of("logs_arrived", "quiet inbox", [] if recent else [fault])


def days_have_data(days: list[date], files: list[PlannedFile]) -> dg.AssetCheckResult:
    with_data = {file.day for file in files if file.counts}
    return warn_of("days_have_data", "days with no data", [str(day) for day in days if day not in with_data])


def files_are_whole(files: list[PlannedFile]) -> dg.AssetCheckResult:
    damaged = [
        f"{file.sighting.path}: {file.reason}" for file in files if file.outcome in ("partial", "unreadable")
    ]
    return warn_of("files_are_whole", "damaged files", damaged)


def table_contract(breach: ContractError | None = None) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name="table_contract", passed=not breach, description=str(breach) if breach else None
    )


def record_rules(rejects: dict[date, Counter[str]]) -> dg.AssetCheckResult:
    faults = [f"{day}: {count:,} {rule}" for day, rules in rejects.items() for rule, count in rules.items()]
    return warn_of("record_rules", "rules broken, by day", faults)


def usual_reject_share(days: list[date], files: pa.Table, floor: float) -> dg.AssetCheckResult:
    """`files` covers these days and the weeks before them."""
    totals = files.group_by("day").aggregate([("measurements", "sum"), ("quarantined", "sum")]).to_pylist()
    shares = {
        total["day"]: total["quarantined_sum"] / records
        for total in totals
        if (records := total["quarantined_sum"] + total["measurements_sum"])
    }
    faults = []
    for day in sorted(set(days) & set(shares)):
        before = (day - timedelta(back) for back in range(1, USUAL_SHARE_DAYS + 1))
        usual = median([shares[earlier] for earlier in before if earlier in shares] or [0])
        if shares[day] > max(floor, 3 * usual):
            faults.append(f"{day}: {shares[day]:.1%}, where {usual:.1%} is usual")
    return warn_of("usual_reject_share", "days with an unusual share", faults)


def no_drift(scores: list[dict[str, Any]]) -> dg.AssetCheckResult:
    faults = [
        "{family} on {device}: {fresh_mape_pct:.1f}% off on {fresh_series:,} series".format(**score)
        for score in scores
        if score.get("drifted")
    ]
    return warn_of("no_drift", "models that drifted", faults)
