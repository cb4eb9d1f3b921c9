"""The write path: collections, documents and file readers."""
