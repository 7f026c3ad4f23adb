"""Power arrays to thresholds, p-values and hits."""
