"""Judges retrieval: evaluation and tuning, and their reports."""
