"""Which rows are strange: the job, what workers tally, and the explanations."""
