"""Finds what is not population structure. Start at `artefacts` and `relatives`."""
