"""What must hold for any bytes at all. The property tests and the fuzzer share it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import cyclebook
from cyclebook.devices.catalogue import load_catalogue
from cyclebook.devices.limits import physical_limits
from cyclebook.features import features_of
from cyclebook.planning.signatures import SignatureBuilder
from cyclebook.tables import MEASUREMENTS

SAMPLES = sorted(path for path in (Path(__file__).parent / "formats/samples").glob("*/*") if path.is_file())
CATALOGUE = load_catalogue()
AWKWARD = [
    *(
        b"",
        b"0",
        b"-1",
        b"1e400",
        b"1e308",
        b"9" * 19,
        b"9" * 400,
        b"0.5",
        b"NaN",
        b"Infinity",
        b"None",
        b"null",
    ),
    *(
        b"true",
        b"[]",
        b"{}",
        b'""',
        b'"',
        b'"x"',
        b'"\\ud800"',
        b"\xff",
        b"\0",
        b",",
        b";",
        b"\r",
        b"[" * 2000,
    ),
]


def sample_bytes(path):
    """A sample's own bytes, or those of the SQLite file that a `.sql` script makes."""
    if path.suffix != ".sql":
        return path.read_bytes()
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(path.read_text())
        return database.serialize()


def check_any_bytes(content, path):
    """Reading refuses with LogError, or gives rows that every later stage can take."""
    path.write_bytes(content)
    try:
        rows = cyclebook.read(path)
    except cyclebook.LogError:
        return None
    rows.validate(full=True)
    assert rows.schema == MEASUREMENTS.schema
    assert rows["position"].to_pylist() == list(range(1, len(rows) + 1))
    assert set(rows["status"].to_pylist()) <= {"ok", "failed", "malformed"}
    assert all(row["failure"] for row in rows.to_pylist() if row["status"] == "malformed")
    SignatureBuilder().add(rows)
    physical_limits(rows, CATALOGUE)
    features_of(rows)
    return rows
