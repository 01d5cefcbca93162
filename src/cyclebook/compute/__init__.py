"""Private. Where the library's work runs: in this process, on local cores, or on a Dask cluster."""

from cyclebook.compute.interface import Compute, InProcess, WorkerFailure

__all__ = ["Compute", "InProcess", "WorkerFailure"]
