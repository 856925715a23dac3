"""Checking stops in a browser: the queue, the decisions, the server and its page."""
