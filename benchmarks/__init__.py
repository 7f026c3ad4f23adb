"""Speed and accuracy, measured beside the peers. Run with `python -m benchmarks`."""
