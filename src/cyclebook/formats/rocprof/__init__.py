"""Private. AMD's rocprof, in all its versions. A launch reads the same from each."""
