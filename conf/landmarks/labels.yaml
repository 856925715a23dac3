method: labels
