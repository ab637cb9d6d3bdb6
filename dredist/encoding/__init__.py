"""Columns as floats: learnt on a sample, then frozen."""
