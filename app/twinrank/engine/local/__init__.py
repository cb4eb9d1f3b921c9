"""The default engine: Tantivy and FAISS, in this process, on the local disk."""
