"""Ways to fit a head: EM, the dual hinge solver, and Lightning."""
