"""Scheduled monitoring: each snapshot is sketched once and judged against those before it."""
