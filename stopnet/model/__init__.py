"""A front end and its heads as one module: building, saving, loading and export."""
