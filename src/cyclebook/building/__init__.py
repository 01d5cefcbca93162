"""Private. Builds a day's tables from the files that the plan gives it."""
