"""Work on a whole collection while it serves: re-embedding and compaction."""
