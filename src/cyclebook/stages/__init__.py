"""Private. The pipeline's stages without Dagster, and the one function that says which is next."""
