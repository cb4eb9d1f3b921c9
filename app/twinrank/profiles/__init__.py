"""Named, reviewed sets of retrieval settings."""
