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
from cyclebook.planning.growth import AppendDetector
from cyclebook.planning.planned import PlannedFile
from cyclebook.planning.processes import share_runs_among_processes
from cyclebook.planning.views import set_views_aside
from cyclebook.reading import run_toml
from cyclebook.reading.neighbours import Neighbours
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
    digests, neighbours = _digest_all([one for versions in by_path.values() for one in versions], cache)
    appends = AppendDetector(store)
    files = [
        file
        for versions in by_path.values()
        for chain in _chains(versions, digests, appends)
        for file in _plan_chain(chain, digests, neighbours, zone)
    ]
    appends.save()
    set_duplicates_aside(files)
    set_views_aside(files)
    for file in files:
        if file.counts:
            file.assign_run_id()
    share_runs_among_processes(files)
    days: dict[date, list[PlannedFile]] = defaultdict(list)
    for file in files:
        days[file.day].append(file)
    return Plan(dict(sorted(days.items())), cache.parsed)


def _digest_all(versions: list[Version], cache: Digests) -> tuple[dict[Version, Digest], Neighbours]:
    """Each version's digest, and an index of those that are `run.toml` files or sidecars."""
    digests, neighbours = dict.fromkeys(versions, Digest("")), Neighbours()
    kept = [version for version in versions if version.sighting.sha256 and not version.sighting.is_archive]
    # `run.toml` files come first, since they can say how to read the others.
    for run_tomls in (True, False):
        some = [version for version in kept if (version.name == run_toml.NAME) == run_tomls]
        readings = [_reading_of(version, neighbours) for version in some]
        for version, digest in zip(some, cache.of(readings), strict=True):
            digests[version], path, seen = digest, version.sighting.path, version.sighting.first_seen
            if digest.format == run_toml.NAME:
                neighbours.add_run_toml(path, digest.run_toml, seen)
            elif digest.format and digest.is_sidecar:
                neighbours.add_sidecar(path, formats()[digest.format].tool, digest.facts, seen)
    return digests, neighbours


def _reading_of(version: Version, neighbours: Neighbours) -> Reading:
    sighting = version.sighting
    mapping = neighbours.run_toml(sighting.path, version.overwritten_at)[0].table
    return Reading(sighting.sha256 or "", version.name, sighting.size, mapping)


def _chains(
    versions: list[Version], digests: dict[Version, Digest], appends: AppendDetector
) -> list[list[Version]]:
    """Groups a path's versions so that each one in a group grew into the next."""
    chains: list[list[Version]] = []
    for version in versions:
        new, sha256, chain = digests[version], version.sighting.sha256, [version]
        # A version with no valid record may be a rewrite caught half-way, so look past it.
        for earlier in reversed(chains.copy()):
            old = digests[earlier[-1]]
            if sha256 and old.key and new.key and not old.is_sidecar and appends.has_grown(old, new, sha256):
                chains.remove(earlier)
                chain = earlier + chain
            if old.last_valid_position or not new.last_valid_position:
                break
        chains.append(chain)
    return chains


def _plan_chain(
    chain: list[Version], digests: dict[Version, Digest], neighbours: Neighbours, zone: ZoneInfo
) -> list[PlannedFile]:
    newest, digest = chain[-1], digests[chain[-1]]
    first = next((version for version in chain if digests[version].last_valid_position), newest)
    path, overwritten_at = newest.sighting.path, newest.overwritten_at
    declared, notes = neighbours.run_toml(path, overwritten_at)
    surroundings = None
    if digest.format and digest.records:
        log_format = formats()[digest.format]
        flag = next((version.sighting.device for version in reversed(chain) if version.sighting.device), None)
        surroundings = neighbours.surroundings(path, log_format, digest.facts, flag, zone, overwritten_at)
    started = digest.first_measured_at or (surroundings.started if surroundings else None)
    day, from_path, passed_over = choose_day(first.sighting, declared.date, started, zone)
    notes = [*digest.facts.notes, *notes, *passed_over]
    planned = PlannedFile(
        newest.sighting,
        digest,
        day,
        from_path,
        *_outcome(newest.sighting, digest),
        notes,
        surroundings=surroundings,
    )
    if surroundings:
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
