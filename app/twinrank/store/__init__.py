"""The SQL store: the truth from which both indexes are derived."""
