"""Inference on the clutter's unknown scale and shape: in one window, in every window, or pooled over a frame."""
