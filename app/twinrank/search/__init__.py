"""The read path: scope, retrieve, fuse, rerank, select."""
