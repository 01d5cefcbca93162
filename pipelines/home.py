"""Where Dagster keeps its run history: `DAGSTER_HOME`, or else a local folder for each store."""

import os
from importlib.resources import files
from pathlib import Path

from platformdirs import user_state_path

from cyclebook.store import Store


def dagster_home(store: Store) -> Path:
    home = Path(os.environ.get("DAGSTER_HOME") or user_state_path("cyclebook") / store.id).resolve()
    home.mkdir(parents=True, exist_ok=True)
    config, ours = home / "dagster.yaml", files(__package__).joinpath("dagster.yaml").read_bytes()
    present = config.read_bytes() if config.exists() else None
    # An earlier release's file, which had no `instance_class`, is replaced unless someone has edited it.
    if present in (None, ours.partition(b"\n# Makes the SQLite")[0]):
        config.write_bytes(ours)
    return home
