"""What the `run.toml` files and sidecars around a log say about it."""

from collections import defaultdict
from collections.abc import Mapping

from cyclebook.collection.catalogue import Version, in_force
from cyclebook.formats import Facts
from cyclebook.formats.registry import formats
from cyclebook.planning.digests import Digest
from cyclebook.reading import run_toml
from cyclebook.reading.sidecars import combined_facts


class Neighbours:
    def __init__(self, digests: Mapping[Version, Digest]) -> None:
        self._digests = digests
        self._run_tomls: dict[str, list[Version]] = defaultdict(list)
        self._sidecars: dict[str, dict[str, list[Version]]] = defaultdict(lambda: defaultdict(list))
        for version, digest in digests.items():
            if digest.format == run_toml.NAME:
                self._run_tomls[version.folders[0]].append(version)
            elif digest.is_sidecar:
                self._sidecars[version.folders[0]][version.name].append(version)

    def run_toml(self, log: Version) -> tuple[run_toml.RunToml, list[str]]:
        """What is said about this log, and a note for each file that should have spoken but is broken."""
        above = [self._run_tomls[folder] for folder in reversed(log.folders) if folder in self._run_tomls]
        chosen = [in_force(versions, log.overwritten_at) for versions in above]
        said = [self._digests[version].said for version in chosen]
        broken = [version for version, one in zip(chosen, said, strict=True) if one is None]
        notes = [f"{version.sighting.path} cannot be read, and was passed over" for version in broken]
        return run_toml.merge(filter(None, said)), notes

    def sidecar_facts(self, log: Version, tool: str) -> Facts:
        beside = {
            name: self._digests[in_force(versions, log.overwritten_at)]
            for name, versions in self._sidecars.get(log.folders[0], {}).items()
        }
        relevant = {
            name: one.facts for name, one in beside.items() if formats()[one.format or ""].tool == tool
        }
        return combined_facts(log.name, relevant)
