"""Times km against its peers and its own targets; see km-performance(7)."""
