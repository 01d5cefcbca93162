"""Private. NVIDIA's profilers: Nsight Systems, Nsight Compute and nvprof."""
