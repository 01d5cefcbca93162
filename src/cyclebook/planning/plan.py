"""Decides what every day is made of. It is a function of `raw/`, the catalogue and the settings alone."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from cyclebook.collection.catalogue import Sighting, Version, sightings, versions_by_path
from cyclebook.formats.registry import formats
from cyclebook.planning.days import choose_day
from cyclebook.planning.digests import Digest, Digests, Parsed, Reading
from cyclebook.planning.duplicates import set_duplicates_aside
from cyclebook.planning.growth import Growth
from cyclebook.planning.neighbours import Neighbours
from cyclebook.planning.planned import PlannedFile
from cyclebook.planning.processes import share_runs_among_processes
from cyclebook.planning.views import set_views_aside
from cyclebook.reading import run_toml
from cyclebook.reading.attribution import surroundings_of
from cyclebook.store import Store
from cyclebook.tables.hashing import fingerprint


@dataclass
class Plan:
    days: dict[date, list[PlannedFile]]
    # The files that had to be parsed to make this plan.
    parsed: list[Parsed]

    def files_of(self, days: list[date]) -> list[PlannedFile]:
        return [file for day in days for file in self.days.get(day, ())]


def make_plan(store: Store, zone: ZoneInfo, cache: Digests) -> Plan:
    """Call it with the store's lock held. It parses any file that today's parsers have not seen."""
    by_path = versions_by_path(sightings(store).read())
    digests = _digest_all([version for versions in by_path.values() for version in versions], cache)
    neighbours, growth = Neighbours(digests), Growth(store)
    files = [
        file
        for versions in by_path.values()
        for chain in _chains(versions, digests, growth)
        for file in _plan_chain(chain, digests, neighbours, zone)
    ]
    growth.save()
    set_duplicates_aside(files)
    set_views_aside(files)
    for file in files:
        if file.counts:
            file.settle_run()
    share_runs_among_processes(files)
    days: dict[date, list[PlannedFile]] = defaultdict(list)
    for file in files:
        days[file.day].append(file)
    return Plan(dict(sorted(days.items())), cache.parsed)


def _digest_all(versions: list[Version], cache: Digests) -> dict[Version, Digest]:
    """`run.toml` files come first, since they can say how to read the others."""

    def digest(some: list[Version], neighbours: Neighbours) -> dict[Version, Digest]:
        readings = [
            Reading(one.sighting.sha256 or "", one.name, one.sighting.size, neighbours.run_toml(one)[0].table)
            for one in some
        ]
        return dict(zip(some, cache.of(readings), strict=True))

    kept = [version for version in versions if version.sighting.sha256 and not version.sighting.is_archive]
    run_tomls = digest([version for version in kept if version.name == run_toml.NAME], Neighbours({}))
    others = digest([version for version in kept if version.name != run_toml.NAME], Neighbours(run_tomls))
    return dict.fromkeys(versions, Digest("")) | run_tomls | others


def _chains(versions: list[Version], digests: dict[Version, Digest], growth: Growth) -> list[list[Version]]:
    """Groups a path's versions so that each one in a group grew into the next."""
    chains: list[list[Version]] = []
    for version in versions:
        new, sha256, chain = digests[version], version.sighting.sha256, [version]
        # A version with no sound record may be a rewrite caught half-way, so look past it.
        for earlier in reversed(chains.copy()):
            old = digests[earlier[-1]]
            if sha256 and old.key and new.key and not old.is_sidecar and growth.has_grown(old, new, sha256):
                chains.remove(earlier)
                chain = earlier + chain
            if old.last_sound or not new.last_sound:
                break
        chains.append(chain)
    return chains


def _plan_chain(
    chain: list[Version], digests: dict[Version, Digest], neighbours: Neighbours, zone: ZoneInfo
) -> list[PlannedFile]:
    newest, digest = chain[-1], digests[chain[-1]]
    first = next((version for version in chain if digests[version].last_sound), newest)
    said, notes = neighbours.run_toml(newest)
    around = None
    if digest.format and digest.records:
        log_format = formats()[digest.format]
        flag = next((version.sighting.device for version in reversed(chain) if version.sighting.device), None)
        names = newest.sighting.path.split("/")[::-1]
        sidecars = neighbours.sidecar_facts(newest, log_format.tool)
        around = surroundings_of(log_format, digest.facts, sidecars, said, flag, names, zone)
    started = digest.first_measured_at or (around.started if around else None)
    day, from_path, passed_over = choose_day(first.sighting, said.date, started, zone)
    notes = [*digest.facts.notes, *notes, *passed_over]
    planned = PlannedFile(
        newest.sighting,
        digest,
        day,
        from_path,
        *_outcome(newest.sighting, digest),
        notes,
        surroundings=around,
    )
    if around:
        planned.run_id = fingerprint(first.sighting.path, first.sighting.sha256, first.number)[:16]
        planned.known_since = first.sighting.first_seen
        modified = first.sighting.modified.astimezone(zone)
        planned.run_at = started or (
            modified if modified.date() == day else datetime.combine(day, time(), zone)
        )
    for version in chain[:-1]:
        old = PlannedFile(version.sighting, digests[version], day, from_path, "", None, [])
        old.set_aside("superseded", "the file has grown since, and its later version counts", planned)
    return [*planned.stands_for, planned]


def _outcome(sighting: Sighting, digest: Digest) -> tuple[str, str | None]:
    faults = list(filter(None, (sighting.problem, digest.problem)))
    if sighting.is_archive and not faults:
        return "archive", "its members are listed under its path"
    if digest.is_sidecar and not faults:
        return "sidecar", "it describes the logs around it"
    if not digest.records:
        return "unreadable" if sighting.problem else digest.refusal, "; ".join(faults)
    if digest.signature and digest.signature.untimed == digest.records:
        return "partial", "it has counters and no times, and matches no timed run beside it"
    if digest.malformed:
        faults.append(
            f"malformed records: {digest.malformed:,} of {digest.records:,}, first at {digest.first_fault}"
        )
    return ("partial", "; ".join(faults)) if faults else ("parsed", None)
