"""Private. Copies files from the inbox into the store, and records where and when each was seen."""
