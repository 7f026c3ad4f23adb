"""Samples to frames, and hits to detections."""
