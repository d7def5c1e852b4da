"""The calls that users make, each of which puts the other packages to work in order. Start at `sweep`."""
