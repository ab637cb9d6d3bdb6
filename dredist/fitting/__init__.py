"""From tables to encoders, templates and coefficients: what the estimators share."""
