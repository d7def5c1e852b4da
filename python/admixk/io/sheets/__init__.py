"""Sample sheets, and the coordinates in them."""
