"""Private. OpenCL kernels with their source, as in the LLMPerf data set."""
