"""Private. Reads a log together with the `run.toml` files and sidecars around it."""
