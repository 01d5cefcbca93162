"""The history's stages, as the assets call them: each takes the lock, builds, and stamps what it built."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from importlib.metadata import version
from zoneinfo import ZoneInfo

from cyclebook import features
from cyclebook.building.measurements import Measured, Validator, measure
from cyclebook.building.summaries import Summarised, summarise
from cyclebook.building.validation_results import add_results
from cyclebook.changes.detection import SMALLEST_EFFECT
from cyclebook.compute import Compute
from cyclebook.devices.catalogue import Catalogue
from cyclebook.planning.digests import Digests
from cyclebook.planning.plan import Plan, make_plan
from cyclebook.store import Store
from cyclebook.store.stamps import Stamps, restamp, unfinished
from cyclebook.store.upkeep import tidy
from cyclebook.tables import FEATURES, FILES, RECORDS, RUN_SUMMARIES
from cyclebook.tables.hashing import fingerprint

# Raise it when validation, device naming or summaries change: every day is then stale.
RULES_VERSION = 1
# A task is whole days, committed together. Smaller ones spread better, and lose less when killed.
_TASK_RECORDS = 1_000_000
_TASK_DAYS = 366

WHOLE_HISTORY = ("changes", "data_docs", "cost_models", "report")


@dataclass
class History:
    store: Store
    zone: ZoneInfo
    catalogue: Catalogue
    compute: Compute
    smallest_effect: float = SMALLEST_EFFECT
    parse_timeout_s: float = 900

    def today(self) -> date:
        return datetime.now(self.zone).date()

    def plan(self) -> Plan:
        with self.store.locked():
            return self._plan()

    def tidy(self) -> None:
        with self.store.locked():
            tidy(self.store, self._plan())

    def _plan(self) -> Plan:
        return make_plan(self.store, self.zone, Digests(self.store, self.compute, self.parse_timeout_s))

    def stale_days(self, plan: Plan) -> list[date]:
        stamps, wanted = Stamps.load(self.store), self._sources(plan, plan.days)
        summaries = _summary_sources(wanted)
        return [
            day
            for day in sorted({*wanted, *stamps.measured, *stamps.summarised})
            if (stamps.measured.get(day), stamps.summarised.get(day)) != (wanted.get(day), summaries.get(day))
        ]

    def measure(self, days: list[date], validator: Validator) -> dict[date, Measured]:
        with self.store.locked():
            plan, stamps = self._plan(), Stamps.load(self.store)
            wanted = self._sources(plan, days)
            sizes = {day: sum(file.digest.records for file in plan.files_of([day])) for day in days}
            busy = {day: size for day, size in sizes.items() if day in wanted or day in stamps.measured}
            tasks = [{day: plan.files_of([day]) for day in task} for task in _tasks(busy)]
            stamps.measured |= unfinished(busy)
            stamps.summarised |= unfinished(busy)
            stamps.save(self.store)
            self.store.tables.prepare(RECORDS, FILES)
            results: dict[date, Measured] = {}
            for built, evidence in self.compute.map(
                partial(measure, self.store, self.catalogue, validator), tasks
            ):
                results |= built
                add_results(self.store, evidence)
                restamp(stamps.measured, built, wanted)
                stamps.save(self.store)
            return results

    def summarise(self, days: list[date], validator: Validator) -> dict[date, Summarised]:
        with self.store.locked():
            stamps = Stamps.load(self.store)
            busy = [day for day in days if day in stamps.measured or day in stamps.summarised]
            sizes = dict.fromkeys(busy, 0)
            for file in self.store.tables.read(FILES, busy).select(["day", "measurements"]).to_pylist():
                sizes[file["day"]] += file["measurements"]
            tasks, wanted = list(_tasks(sizes)), _summary_sources(stamps.measured)
            stamps.summarised |= unfinished(busy)
            stamps.save(self.store)
            self.store.tables.prepare(RUN_SUMMARIES, FEATURES)
            results: dict[date, Summarised] = {}
            for built in self.compute.map(partial(summarise, self.store, validator), tasks):
                results |= built
                restamp(stamps.summarised, built, wanted)
                stamps.save(self.store)
            return results

    @contextmanager
    def building(self, stage: str) -> Iterator[None]:
        """Wraps a stage that covers the whole history. It is current once the block has ended."""
        with self.store.locked():
            stamps = Stamps.load(self.store)
            stamps.whole.pop(stage, None)
            stamps.save(self.store)
            yield
            stamps.whole[stage] = self._whole_source(stage, stamps)
            stamps.save(self.store)

    def outdated_stages(self) -> list[str]:
        stamps = Stamps.load(self.store)
        outdated = [one for one in WHOLE_HISTORY if stamps.whole.get(one) != self._whole_source(one, stamps)]
        return list(dict.fromkeys([*outdated, "report"])) if outdated else []

    def _whole_source(self, stage: str, stamps: Stamps) -> str:
        sources: list[object] = [
            version("cyclebook"),
            sorted(stamps.summarised.items()),
            self.smallest_effect,
        ]
        if stage in ("changes", "report"):
            sources.append(self.today())  # A day with no logs is news too.
        if stage == "report":
            sources.append({name: stamp for name, stamp in stamps.whole.items() if name != stage})
        return fingerprint(sources)

    def _sources(self, plan: Plan, days: Iterable[date]) -> dict[date, str]:
        rules = fingerprint(RULES_VERSION, self.catalogue.devices)
        return {
            day: fingerprint(rules, [file.built_from() for file in plan.days[day]])
            for day in days
            if day in plan.days
        }


def _summary_sources(measured: Mapping[date, str]) -> dict[date, str]:
    return {day: f"{stamp}.{features.VERSION}" for day, stamp in measured.items()}


def _tasks(records: Mapping[date, int]) -> Iterator[list[date]]:
    task: list[date] = []
    total = 0
    for day, count in records.items():
        if task and (total + count > _TASK_RECORDS or len(task) == _TASK_DAYS):
            yield task
            task, total = [], 0
        task.append(day)
        total += count
    if task:
        yield task
