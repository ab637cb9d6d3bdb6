"""A model's error on rows that have no labels."""
