"""Scenes with truth."""

from echotrack.simulation.standard import standard_scene

__all__ = ["standard_scene"]
