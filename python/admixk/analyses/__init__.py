"""The analyses beside the sweep. Each holds its own model, result, notes and files."""
