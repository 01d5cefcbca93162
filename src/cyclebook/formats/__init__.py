"""Log formats, one module each. The names in `__all__` are what a plug-in builds on; the rest is private."""

from cyclebook.formats.interface import Facts, Format, Source
from cyclebook.formats.records import batched, canonical_json, malformed

__all__ = ["Facts", "Format", "Source", "batched", "canonical_json", "malformed"]
