method: paper
