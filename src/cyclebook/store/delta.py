"""The store's Delta Lake tables. Replacing days, or a whole table, is one commit."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable, Schema, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError, TableNotFoundError
from pyarrow import fs

from cyclebook.store.lock import check_still_held
from cyclebook.store.objects import Objects
from cyclebook.tables import Table

# Small enough that reading one back takes little memory, even with very long kernel names.
_ROW_GROUP_ROWS = 65_536
# The writer queues several batches, and holds a whole file until it is full.
_QUEUED_ROWS = 4_096
_FILE_BYTES = 32 << 20
# Old versions are vacuumed, so their log entries need not stay. Nor do column statistics, which make a
# table of many days slow to open.
_SHORT_LOG = {
    "delta.dataSkippingNumIndexedCols": "0",
    "delta.checkpointInterval": "10",
    "delta.logRetentionDuration": "interval 1 days",
    "delta.deletedFileRetentionDuration": "interval 1 days",
}


class DeltaTables:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def address(self, table: Table) -> str:
        return self._objects.address(f"tables/{table.name}")

    def prepare(self, *tables: Table) -> None:
        """Makes tables, or gives them the columns that were declared since. Workers must not race to."""
        for table in tables:
            with self._objects.explained(DeltaError):
                stored = DeltaTable.create(
                    self.address(table),
                    table.schema,
                    mode="ignore",
                    partition_by=["day"] if table.by_day else None,
                    configuration=_SHORT_LOG,
                )
                present = {field.name for field in stored.schema().fields}
                if new := [
                    field for field in Schema.from_arrow(table.schema).fields if field.name not in present
                ]:
                    stored.alter.add_columns(new)

    def dataset(self, table: Table, days: Sequence[date] | None = None) -> ds.Dataset:
        """The table as it stands now; empty if it was never written."""
        if days is not None and not days:
            return ds.dataset(table.schema.empty_table())
        with self._objects.explained(DeltaError):
            try:
                stored = DeltaTable(self.address(table))
            except TableNotFoundError:
                return ds.dataset(table.schema.empty_table())
            chosen = None if days is None else [("day", "in", [day.isoformat() for day in days])]
            return stored.to_pyarrow_dataset(
                filesystem=self._filesystem(table), file_pruning_predicate=chosen, schema=table.schema
            )

    def days(self, table: Table) -> set[date]:
        """The days that it holds. Raises `StorageError` if its log is damaged."""
        fragments = self.dataset(table).get_fragments()
        return {ds.get_partition_keys(part.partition_expression).get("day") for part in fragments} - {None}

    def vacuum(self, table: Table) -> None:
        """Deletes every data file that the current version does not use, those of killed writers too."""
        with self._objects.explained(DeltaError), suppress(TableNotFoundError):
            DeltaTable(self.address(table)).vacuum(
                0, dry_run=False, enforce_retention_duration=False, full=True
            )

    def _filesystem(self, table: Table) -> fs.FileSystem | None:
        """Arrow's own. With Delta Lake's, which goes through Python, a process can abort as it ends."""
        if self._objects.folder:
            return fs.SubTreeFileSystem(self.address(table), fs.LocalFileSystem())
        scheme, _, path = self.address(table).partition("://")
        if scheme not in ("s3", "s3a"):
            return None
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT")
        retries = fs.AwsStandardS3RetryStrategy(max_attempts=6)
        return fs.SubTreeFileSystem(
            path, fs.S3FileSystem(region=region, endpoint_override=endpoint, retry_strategy=retries)
        )

    def read(self, table: Table, days: Sequence[date] | None = None) -> pa.Table:
        with self._objects.explained():
            return self.dataset(table, days).to_table()

    def stream(self, table: Table, days: Sequence[date], columns: Sequence[str]) -> pa.RecordBatchReader:
        """One row group at a time. Arrow's own scan reads ahead of a slow consumer until memory is full."""
        dataset = self.dataset(table, days)
        batches = (
            batch
            for file in dataset.get_fragments()
            for group in file.split_by_row_group()
            for batch in group.to_batches(table.schema, list(columns), use_threads=False)
        )
        return pa.RecordBatchReader.from_batches(pa.schema(map(table.schema.field, columns)), batches)

    def replace(self, table: Table, parts: Iterable[pa.Table], days: Sequence[date] | None = None) -> None:
        """Replaces these days, or the whole table. If `parts` raises, nothing is committed."""
        raised: list[Exception] = []

        def batches() -> Iterator[pa.RecordBatch]:
            try:
                for part in parts:
                    yield from table.conform(part).to_batches(_QUEUED_ROWS)
                check_still_held(self._objects)
            except Exception as error:
                # The writer passes on only the text of an error.
                raised.append(error)
                raise

        self.prepare(table)
        listed = ", ".join(f"'{day.isoformat()}'" for day in days or ())
        try:
            with self._objects.explained(DeltaError):
                write_deltalake(
                    self.address(table),
                    pa.RecordBatchReader.from_batches(table.schema, batches()),
                    mode="overwrite",
                    predicate=None if days is None else f"day IN ({listed})",
                    partition_by=["day"] if table.by_day else None,
                    configuration=_SHORT_LOG,
                    target_file_size=_FILE_BYTES,
                    writer_properties=WriterProperties(
                        compression="ZSTD", max_row_group_size=_ROW_GROUP_ROWS
                    ),
                )
        finally:
            if raised:
                raise raised[0]
