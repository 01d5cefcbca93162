"""Private. The store: a folder or bucket prefix that cyclebook owns."""

from cyclebook.store.store import Store

__all__ = ["Store"]
