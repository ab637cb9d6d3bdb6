"""CSV, JSON Lines, Zeek and access logs as typed Arrow batches."""
