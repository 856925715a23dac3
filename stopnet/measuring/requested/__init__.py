"""The measurements that are made only on request: the tracks of `--tracks`, and the phones of `--segments`."""
