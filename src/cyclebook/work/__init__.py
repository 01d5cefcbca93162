"""Private. The least work that a kernel must do, and so the least time in which a device can do it."""

from cyclebook.work.amount import Work
from cyclebook.work.bounds import least_work, least_work_of
from cyclebook.work.limits import Limits, physical_limits

__all__ = ["Limits", "Work", "least_work", "least_work_of", "physical_limits"]
