"""Private. Google Benchmark."""
