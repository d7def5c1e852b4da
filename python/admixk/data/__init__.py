"""The genotypes that users hold: reading, filtering, merging and looking at them. Start at `reader`."""
