"""A night: collect, rebuild the stale days, then fit and publish once.

Which days are stale is known only after collecting, and a Dagster run's partitions are fixed before it
starts. So a night is several runs, made in turn by this process for the schedule and the command line alike.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import dagster as dg

from cyclebook.pipelines.jobs import COLLECT, PUBLISH, REBUILD
from cyclebook.planning.days import days_from
from cyclebook.planning.digests import Parsed
from cyclebook.stages.stages import WHOLE_HISTORY

PART_OF_A_NIGHT = "cyclebook/part_of_a_night"
# Marking an empty day as built costs about a twentieth of starting another run.
_LONGEST_BRIDGE_DAYS = 20


@dataclass
class Outcome:
    new_files: int | None = None
    parsed: list[Parsed] = field(default_factory=list)
    days: list[date] = field(default_factory=list)
    published: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Night:
    definitions: dg.Definitions
    instance: dg.DagsterInstance
    say: Callable[[str], None]
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def resources(self) -> Mapping[str, Any]:
        return self.definitions.resources or {}

    def collect(self, device: str | None = None) -> None:
        self.say("Collecting")
        result = self._execute(COLLECT.name, ops={"raw_logs": {"config": {"device": device}}})
        (collected,) = result.asset_materializations_for_node("raw_logs")
        self.outcome.new_files = int(str(collected.metadata["new_files"].value))

    def build(self, span: tuple[date, date] | None = None) -> None:
        """Rebuilds the stale days, or every day of a span, and then whatever that has outdated."""
        resources = self.resources
        with resources["store"].history(resources["compute"]) as history:
            self.say("Parsing new files")
            plan = history.plan()
            days = history.stale_days(plan)
            if span:
                days = [day for day in days_from(*span) if day in plan.days or day in days]
            self.outcome.parsed, self.outcome.days = plan.parsed, days
            if days or history.outdated_stages():
                history.tidy()
        for first, last in ranges(days, plan.days):
            self.say(f"Validating {first}" if first == last else f"Validating {first} to {last}")
            bounds = {"start": str(first), "end": str(last)}
            tags = {f"dagster/asset_partition_range_{end}": day for end, day in bounds.items()}
            self._execute(REBUILD.name, tags=tags)
        self.outcome.published = stages = list(WHOLE_HISTORY) if span and days else history.outdated_stages()
        if stages:
            self.say("Fitting and publishing" if "cost_models" in stages else "Publishing")
            self._execute(PUBLISH.name, assets=stages)
        if "changes" not in stages:
            resources["webhook"].deliver(history.store)

    def _execute(
        self, job: str, tags: dict[str, str] | None = None, assets: list[str] | None = None, **config: Any
    ) -> dg.ExecuteInProcessResult:
        result = self.definitions.resolve_job_def(job).execute_in_process(
            # Events still reach the run's log in the UI. This only spares the terminal.
            run_config={**config, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self.instance,
            asset_selection=[dg.AssetKey(name) for name in assets] if assets else None,
            tags={PART_OF_A_NIGHT: "true", **(tags or {})},
        )
        failed = [check for check in result.get_asset_check_evaluations() if not check.passed]
        self.outcome.warnings += [check.check_name for check in failed]
        return result


def ranges(days: list[date], occupied: Container[date]) -> Iterator[tuple[date, date]]:
    """Few ranges that cover `days`. A range may cross a short gap, but only if the gap's days are empty."""
    start = 0
    for index, day in enumerate(days):
        following = days[index + 1] if index + 1 < len(days) else None
        if (
            following is None
            or (following - day).days > _LONGEST_BRIDGE_DAYS + 1
            or any(between in occupied for between in days_from(day, following)[1:-1])
        ):
            yield days[start], day
            start = index + 1
