"""A repeatable test of a live deployment's access control, through its public API alone."""
