"""State-space models, filters and smoothers."""
