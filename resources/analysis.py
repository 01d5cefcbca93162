"""The settings that results depend on, as Dagster shows them and lets one run override them."""

import dagster as dg
from pydantic import Field

from cyclebook.stages.analysis import Analysis


class RuleConfig(dg.Config):
    kernel: str = "*"
    device: str = "*"
    tool: str = "*"
    mute: bool = False
    smallest_effect: float | None = None


class AnalysisResource(dg.ConfigurableResource["AnalysisResource"]):
    """How logs are read and judged. Each field is the setting of that name."""

    time_zone: str = Field(description="The zone in which days begin.")
    devices: str | None = Field(default=None, description="A TOML file of devices to add to the catalogue.")
    smallest_effect: float = Field(description="The least change in speed that counts.")
    parse_timeout_s: float = Field(description="How long a parser may take for each 100 MB.")
    reject_share: float = Field(description="The least share of rejects that can be unusual.")
    clock: str = Field(description="Which of Google Benchmark's times counts.")
    branches: list[str] = Field(description="Those that raise events and teach models.")
    rule: list[RuleConfig] = Field(description="Muted kernels, and kernels' own thresholds.")

    def open(self) -> Analysis:
        return Analysis(**self.model_dump())
