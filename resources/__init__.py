"""Private. Dagster resources: where logs and results lie, the settings, and the stages opened on them."""

from cyclebook.resources.analysis import AnalysisResource
from cyclebook.resources.compute import ComputeResource
from cyclebook.resources.notifications import WebhookResource
from cyclebook.resources.stages import StagesResource
from cyclebook.resources.storage import InboxResource, StoreResource

__all__ = [
    "AnalysisResource",
    "ComputeResource",
    "InboxResource",
    "StagesResource",
    "StoreResource",
    "WebhookResource",
]
