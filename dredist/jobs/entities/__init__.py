"""Judging addresses, users or sessions by their behaviour: events become one row for each entity."""
