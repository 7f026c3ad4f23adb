"""The writers of tables and GeoJSON, and the folder that they go into."""

from pathlib import Path

import pandas as pd

from echotrack.formats.output.delimited import write_csv
from echotrack.formats.output.folder import check_output, is_whole, output_folder
from echotrack.formats.output.geojson import write_geojson

__all__ = ["check_output", "is_whole", "output_folder", "write_csv", "write_geojson", "write_tables"]


def write_tables(
    folder: Path, detections: pd.DataFrame, tracks: pd.DataFrame | None = None, site: tuple[float, ...] | None = None
) -> None:
    """Write detections.csv and tracks.csv, and the same as GeoJSON where their place on the Earth is known."""
    write_csv(detections, folder / "detections.csv")
    if tracks is not None:
        write_csv(tracks, folder / "tracks.csv")
    write_geojson(folder, detections, tracks, site)
