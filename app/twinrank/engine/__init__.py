"""The indexes that a search reads, behind one protocol."""
