"""Files as rows of text, whatever their format."""
