"""Which slice of the rows moved a column's mean."""
