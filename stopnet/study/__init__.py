"""Running a study: the plan, the workers, and the tally of a run."""
