name: auto  # standard for corpus=timit, and speakers for any other
