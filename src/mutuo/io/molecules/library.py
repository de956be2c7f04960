"""mdtraj, which is optional, and the types that the molecular readers share."""

import gzip
import os
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from mutuo.runtime.errors import InputError, import_extra

type FilePath = str | os.PathLike[str]
type Topology = Any  # mdtraj.Topology
type Frames = Any  # mdtraj.Trajectory

NM_PER_ANGSTROM = 0.1


class Frame(NamedTuple):
    positions: np.ndarray  # (atoms, 3), in nm
    box: np.ndarray | None  # a box vector per row, in nm


class TopologyFile(NamedTuple):
    """A topology, and what mdtraj leaves out of it."""

    topology: Topology
    insertion_codes: list[str] | None = None  # per residue
    box_angle: float | None = None  # in degrees, for trajectories that store only box lengths


def import_mdtraj() -> Any:
    return import_extra("mdtraj", "md")


def open_text(path: str) -> TextIO:
    """Open a format whose records are ASCII, and whose remarks may be in any encoding."""
    if path.lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return open(path, encoding="utf-8-sig", errors="replace")


def parse_box(fields: list[str]) -> np.ndarray | None:
    """Return the box vectors of a unit cell: three lengths in Å and three angles in degrees."""
    try:
        parameters = list(map(float, fields))
    except ValueError:  # no cell, or one with blank fields
        return None
    if min(parameters) <= 0:
        return None
    vectors = import_mdtraj().utils.lengths_and_angles_to_box_vectors(*parameters)
    return np.asarray(NM_PER_ANGSTROM * np.array(vectors))


def check_path(path: FilePath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A trajectory or topology is a file's name; got {type(path).__name__}.")
    if not Path(path).exists():
        raise InputError(f"{path}: there is no such file.")
    return os.fspath(path)
