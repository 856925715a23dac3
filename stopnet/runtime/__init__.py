"""What any program needs: devices, limits, threads, processes, the cache, progress, errors and atomic files."""
