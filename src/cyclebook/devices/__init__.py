"""Private. The device catalogue, and the rules that name a log's device."""
