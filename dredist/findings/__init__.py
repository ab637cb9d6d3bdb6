"""Searching, counting and wording slices; ignore rules."""
