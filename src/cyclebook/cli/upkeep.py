"""Commands that check and mend a store."""

import typer

from cyclebook.cli.options import FormatOption, RowFormat, StoreOption
from cyclebook.cli.output import print_rows, progress
from cyclebook.cli.pipeline import run_night


def verify(store: StoreOption = None, row_format: FormatOption = RowFormat.table) -> None:
    """Check every raw file's hash, and that every record is accounted for. Exits with 1 on a fault."""
    import pyarrow as pa

    from cyclebook.settings import load_settings
    from cyclebook.store import Store, verification

    files, records, faults = verification.verify(Store(load_settings(store=store).store))
    if faults or row_format is not RowFormat.table:
        schema = pa.schema({"subject": "string", "problem": "string"})
        print_rows(pa.Table.from_pylist([fault._asdict() for fault in faults], schema), row_format)
    if faults:
        progress(
            "`cyclebook run` finishes a run that was stopped, and `cyclebook rebuild` remakes the tables."
        )
        progress("A damaged raw file must be put back from a backup or the inbox, under its name in raw/.")
        raise typer.Exit(1)
    progress(
        f"All is well: {files:,} raw files match their hashes, and {records:,} records are accounted for."
    )


def rebuild(store: StoreOption = None) -> None:
    """Parse every stored file again, and remake every table, model and the report. It needs no inbox."""
    from cyclebook.settings import load_settings
    from cyclebook.store import Store
    from cyclebook.store.upkeep import forget_derived

    settings = load_settings(store=store)
    opened = Store(settings.store)
    with opened.locked():
        forget_derived(opened)
    run_night(settings.model_copy(update={"inbox": None}))
