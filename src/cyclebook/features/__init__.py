"""Private. Numbers for a cost model, from what was known before a run. One module for each source."""

from cyclebook.features.extraction import features_of

# Raise this whenever a feature's name or value changes, the bounds from `cyclebook.work` included:
# stored days and saved models go stale with it.
VERSION: int = 2

__all__ = ["VERSION", "features_of"]
