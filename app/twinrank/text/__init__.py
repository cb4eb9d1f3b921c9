"""Text analysis and chunking."""
