"""Finding recordings, pairing them with their labels, and reading TIMIT and TextGrid corpora."""
