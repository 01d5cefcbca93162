"""Private. Kernel Tuner's caches, and the T4 format that it shares with other tuners."""
