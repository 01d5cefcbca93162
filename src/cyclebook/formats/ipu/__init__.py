"""Private. The ipu-stack compiler's measurements on Graphcore IPUs."""
