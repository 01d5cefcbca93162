"""What planning decides about one version of one file."""

from dataclasses import dataclass, field
from datetime import date, datetime

from cyclebook.collection.catalogue import Sighting
from cyclebook.planning.digests import Digest
from cyclebook.reading.attribution import Surroundings


@dataclass(eq=False)
class PlannedFile:
    sighting: Sighting
    digest: Digest
    day: date
    dated_by_path: bool
    outcome: str
    reason: str | None
    notes: list[str]
    run_id: str | None = None
    run_at: datetime | None = None
    surroundings: Surroundings | None = None
    # When its first version with records was collected.
    known_since: datetime | None = None
    # The earlier versions, duplicates and views whose records are counted from it.
    stands_for: list["PlannedFile"] = field(default_factory=list)
    # Those of its views whose counters are added to its launches.
    counters: list["PlannedFile"] = field(default_factory=list)

    @property
    def counts(self) -> bool:
        """Whether its records go into the tables."""
        return self.outcome in ("parsed", "partial")

    def set_aside(self, outcome: str, reason: str, counted: "PlannedFile") -> None:
        self.outcome, self.reason = outcome, reason
        counted.stands_for += [self, *self.stands_for]

    def assign_run_id(self) -> None:
        """Gives it and the files that it stands for the run id of whichever was collected first."""
        files = [self, *self.stands_for]
        first = min(
            (file for file in files if file.known_since), key=lambda file: (file.known_since, file.run_id)
        )
        for file in files:
            file.run_id, file.run_at = first.run_id, self.run_at

    def built_from(self) -> tuple[object, ...]:
        """Everything that its rows in any table depend on."""
        rows = [file.digest.rows_key for file in (self, *self.counters)]
        verdict = (self.digest.format, self.outcome, self.reason, self.notes)
        return (self.sighting, rows, verdict, self.run_id, self.run_at, self.surroundings)
