"""From files to calls and their tables. `formats` has a module for each format."""
