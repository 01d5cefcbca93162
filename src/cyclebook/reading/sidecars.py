"""Combines the sidecars in a folder into what they say about one log there."""

from collections.abc import Mapping
from os.path import commonprefix

from cyclebook.formats.interface import Facts

# The pipeline knows a sidecar by its content. `read` is given one file, and looks beside it only for these.
USUAL_NAMES = ("*sysinfo*.csv*", "*agent_info*.csv*")


def combined_facts(log_name: str, sidecars: Mapping[str, Facts]) -> Facts:
    """One folder may hold many runs: `42_agent_info.csv` has the last word on `42_kernel_trace.csv`."""
    combined = Facts()
    for name in sorted(sidecars, key=lambda name: (shared_start(name, log_name), name)):
        facts = sidecars[name]
        combined.started = facts.started or combined.started
        combined.devices = facts.devices or combined.devices
        combined.ceilings = combined.ceilings | facts.ceilings
        combined.environment = combined.environment | facts.environment
    return combined


def shared_start(one: str, other: str) -> int:
    """Tools give the files of one run a common prefix."""
    return len(commonprefix([one, other]))  # noqa: RUF071
