"""Folds a table with one row for each launch and counter into one record for each launch."""

from collections.abc import Callable, Iterable, Iterator
from sys import intern

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.errors import LogError
from cyclebook.formats.interface import Facts
from cyclebook.formats.rocprof.dispatches import COLUMNS, dispatch_columns, without_barriers
from cyclebook.formats.text.delimited import Cells
from cyclebook.tables.columns import distinct

COUNTER_COLUMNS = {**COLUMNS, "value": "countervalue", "process": "processid|pid"}

# Dispatch numbers start again in each process and pass, and a container gives every pass one process id.
_IDENTITY = ("process", "index", "damage", "device_index", "kernel", "start_ns", "duration_s")

Columns = Callable[[Cells], dict[str, pa.Array]]


def folded(blocks: Iterable[Cells], facts: Facts, columns: Columns = dispatch_columns) -> Iterator[pa.Table]:
    """Launches in order of first appearance. A launch's rows may be anywhere, so none comes until the end."""
    launches = _Launches(columns, facts)
    try:
        for cells in blocks:
            launches.add(cells)
    except LogError:
        yield from launches.records()
        raise
    yield from launches.records()


class _Launches:
    """Keeps one row for each launch, and of every other row only its counter's value."""

    def __init__(self, columns: Columns, facts: Facts) -> None:
        self.columns, self.facts = columns, facts
        self.launch_numbers: dict[tuple[object, ...], int] = {}
        self.counter_numbers: dict[str, int] = {}
        self.first_rows: list[pa.Table] = []
        self.readings: list[pa.Table] = []
        self.rows_seen = 0

    def add(self, cells: Cells) -> None:
        own = {"process": cells.text("process"), "index": cells.text("index")}
        reading = {"counter": cells.text("counter"), "value": cells.numbers("value")}
        rows = cells.records(self.columns(cells) | own | reading)
        # Each damaged row stays a record of its own.
        places = np.arange(len(rows))
        damage = pa.array(places + self.rows_seen, mask=~np.isin(places, list(cells.faults)))
        self.rows_seen += len(rows)
        rows = without_barriers(rows.append_column("damage", damage), self.facts)
        if not len(rows):
            return

        known = len(self.launch_numbers)
        launch = self._launch_of_each(rows)
        numbers, first = np.unique(launch.to_numpy(), return_index=True)
        self.first_rows.append(rows.take(first[numbers >= known]).drop_columns([*own, *reading, "damage"]))
        readings = {"launch": launch, "counter": self._counter_of_each(rows), "value": rows["value"]}
        self.readings.append(pa.table(readings))

    def records(self) -> Iterator[pa.Table]:
        if not self.readings:
            return
        metrics, start = self._metrics(), 0
        for rows in self.first_rows:
            yield rows.append_column("metrics", metrics.slice(start, len(rows)))
            start += len(rows)

    def _launch_of_each(self, rows: pa.Table) -> pa.Array:
        keys, codes = distinct(rows, [name for name in _IDENTITY if name in rows.column_names])
        identities = (
            tuple(intern(part) if isinstance(part, str) else part for part in map(key.get, _IDENTITY))
            for key in keys
        )
        numbers = [self.launch_numbers.setdefault(one, len(self.launch_numbers)) for one in identities]
        return pa.array(numbers, pa.int32()).take(codes)

    def _counter_of_each(self, rows: pa.Table) -> pa.Array:
        names = rows["counter"].combine_chunks().dictionary_encode()
        known = self.counter_numbers
        numbers = [known.setdefault(name, len(known)) for name in names.dictionary.to_pylist()]
        return pa.array(numbers, pa.int32()).take(names.indices)

    def _metrics(self) -> pa.Array:
        readings = pa.concat_tables(self.readings).drop_null()
        # Neighbouring rows of a counter are its hardware instances, and add up. Where it comes again
        # later, that is another reading of the whole, as in files joined with `cat`.
        changes = [np.diff(readings[name].to_numpy(), prepend=-1) != 0 for name in ("launch", "counter")]
        readings = readings.append_column("reading", pa.array(np.logical_or(*changes).cumsum()))
        instances = readings.group_by(["launch", "counter", "reading"], use_threads=False)
        sums = instances.aggregate([("value", "sum")])
        means = sums.group_by(["launch", "counter"], use_threads=False).aggregate([("value_sum", "mean")])
        if len(means) < len(sums):
            self.facts.note("a launch has several readings of one counter: their mean is used")
        values = means.sort_by([("launch", "ascending"), ("counter", "ascending")])
        offsets = np.searchsorted(values["launch"].to_numpy(), np.arange(len(self.launch_numbers) + 1))
        names = pc.take(pa.array(list(self.counter_numbers), pa.string()), values["counter"].combine_chunks())
        return pa.MapArray.from_arrays(
            offsets.astype(np.int32), names, values["value_sum_mean"].combine_chunks()
        )
