"""The tests. Each file has one: a pure function from counts or scores to candidates."""
