"""Log formats: a folder for each tool, with its readers, features and work bounds.

The names in `__all__` are what a plug-in builds on; the rest is private.
"""

from cyclebook.formats.interface import Facts, Format, Source, Work
from cyclebook.formats.records import batched, canonical_json, malformed

__all__ = ["Facts", "Format", "Source", "Work", "batched", "canonical_json", "malformed"]
