method: marks
