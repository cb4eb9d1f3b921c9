"""Retrievers for other frameworks, on the HTTP client. Each needs its framework installed."""
