"""Fitting heads and networks. Only this package imports Lightning, and only when a gradient run starts."""
