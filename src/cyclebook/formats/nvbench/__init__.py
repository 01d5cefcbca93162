"""Private. NVBench."""
