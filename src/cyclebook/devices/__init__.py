"""Private. The device catalogue, the rules that name a log's device, and its physical limits."""
