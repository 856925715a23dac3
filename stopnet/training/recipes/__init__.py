"""Each way of fitting, as a frozen dataclass that Hydra builds from `conf/`."""
