"""Private. Triton's autotuner."""
