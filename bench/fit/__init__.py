"""Fits the numbers in `twinrank/fitted/`."""
