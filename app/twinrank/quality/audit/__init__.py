"""Finds faults in a collection's content."""
