"""The real public data sets: how each file is read, and what it is."""
