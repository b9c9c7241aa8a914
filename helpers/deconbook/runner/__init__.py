"""Running analyses and chapters, and building the book."""
