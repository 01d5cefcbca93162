"""The settings that results depend on, as Dagster shows them and lets one run override them."""

import dagster as dg
from pydantic import Field

from cyclebook.stages.analysis import Analysis


class AnalysisResource(dg.ConfigurableResource["AnalysisResource"]):
    """How logs are read and judged. Each field is the setting of that name."""

    time_zone: str = Field(description="The zone in which days begin.")
    devices: str | None = Field(default=None, description="A TOML file of devices to add to the catalogue.")
    smallest_effect: float = Field(description="The least change in speed that counts.")
    parse_timeout_s: float = Field(description="How long a parser may take for each 100 MB.")
    reject_share: float = Field(description="The least share of rejects that can be unusual.")

    def open(self) -> Analysis:
        return Analysis(**self.model_dump())
