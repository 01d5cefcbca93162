"""Private. Where the library's work runs: in this process, on local cores, or on a Dask cluster."""

from cyclebook.compute.interface import Casualty, Compute, InProcess

__all__ = ["Casualty", "Compute", "InProcess"]
