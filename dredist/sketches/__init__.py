"""Building and comparing sketches."""
