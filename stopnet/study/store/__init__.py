"""A results folder on the disk: its index, its cache, each recording's files, and every migration."""
