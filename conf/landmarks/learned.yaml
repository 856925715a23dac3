method: learned
