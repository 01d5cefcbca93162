"""Private. Delimited text, JSON, Parquet and SQLite, read with no knowledge of any tool."""
