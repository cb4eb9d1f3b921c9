"""The SQL store: the source of truth, from which both indexes are derived."""
