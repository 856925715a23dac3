"""Both papers' tables beside ours."""
