"""Private. The morning report: one HTML page that opens offline, with a JSON summary beside it."""

from cyclebook.report.publishing import Published, publish

__all__ = ["Published", "publish"]
