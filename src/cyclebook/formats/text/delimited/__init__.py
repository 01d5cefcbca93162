"""Private. The one reader of CSV and its kin, so that how people save tables is solved once.

A format declares a `Layout`, recognises a file with `find_header`, and turns each `Cells` that
`read_delimited` yields into records with `Cells.records`.
"""

from cyclebook.formats.text.delimited.cells import Cells, Row
from cyclebook.formats.text.delimited.header import Header, Layout, find_header
from cyclebook.formats.text.delimited.reader import read_delimited

__all__ = ["Cells", "Header", "Layout", "Row", "find_header", "read_delimited"]
