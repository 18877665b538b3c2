"""What ltrbench keeps on disk: run folders, baseline files and the cache."""
