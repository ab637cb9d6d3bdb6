"""One module for each format, behind one protocol and one registry."""
