"""Private. What the columns of a user's own table mean: by their names, or as `run.toml` says."""
