"""Benchmarks against peers. `docs/benchmarks.md` has the method and the figures."""

import os

# LanceDB would log a deprecation twice a search, inside the time that it is charged.
os.environ["LANCEDB_LOG"] = "error"
