"""Private. Parses each distinct file once, and decides which files count, on which day and in which run."""
