"""Private. Great Expectations suites, and the Dagster asset checks that report them.

GX takes seconds to import, so `suites`, `validator` and `data_docs` are imported only where they are used.
"""

from importlib import import_module
from types import ModuleType

import scipy

# GX loads `scipy.stats` for three expectations that no suite here has, which takes a tenth of a small night.
# This stands in for it until something uses it, and the real import then takes its place.
_stats = ModuleType("scipy.stats")
vars(_stats)["__getattr__"] = lambda name: getattr(import_module("scipy.stats"), name)
vars(scipy).setdefault("stats", _stats)
