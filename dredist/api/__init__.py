"""The public functions, which run a job and write its report, and results that can show themselves."""
