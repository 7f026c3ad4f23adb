"""Clutter, targets and radars, with truth."""

from echotrack.simulation.echoes import clutter_map, echo_amplitudes, radar_equation
from echotrack.simulation.run import Simulation, simulate
from echotrack.simulation.scene import Fmcw, Manoeuvre, Patch, Scanning, Scene, Target, demo_scene, read_scene
from echotrack.simulation.standard import standard_scene

__all__ = [
    "Fmcw",
    "Manoeuvre",
    "Patch",
    "Scanning",
    "Scene",
    "Simulation",
    "Target",
    "clutter_map",
    "demo_scene",
    "echo_amplitudes",
    "radar_equation",
    "read_scene",
    "simulate",
    "standard_scene",
]
