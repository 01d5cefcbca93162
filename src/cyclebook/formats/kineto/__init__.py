"""Private. PyTorch profiler traces."""
