"""One module per method, and the registry that finds them."""
