"""Files to `Bulk` and `Reference`; gene ids; checks."""
