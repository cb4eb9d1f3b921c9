"""Tantivy and FAISS, kept as one snapshot over the same passages."""
