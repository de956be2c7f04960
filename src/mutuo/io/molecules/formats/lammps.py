"""LAMMPS's text dumps. mdtraj takes scaled coordinates for lengths, and every box for periodic."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from mutuo.io.molecules.library import NM_PER_ANGSTROM, Frame, open_text

_COORDINATE_STYLES = ("", "u", "s", "su")  # u is unwrapped, and s is scaled to the box
_NM_PER_UNIT = {"nano": 1.0, "micro": 1e3, "cgs": 1e7, "si": 1e9, "electron": 0.0529177}
_NON_PERIODIC_STRETCH = 10  # of a box vector, so that no image along it is ever the nearest


def iterate_frames(path: str) -> Iterator[Callable[[], Frame]]:
    atom_count, scale, box_lines = 0, NM_PER_ANGSTROM, []
    with open_text(path) as stream:
        for line in stream:
            if line.startswith("ITEM: UNITS"):
                scale = _NM_PER_UNIT.get(stream.readline().strip(), NM_PER_ANGSTROM)
            elif line.startswith("ITEM: NUMBER OF ATOMS"):
                atom_count = int(stream.readline())
            elif line.startswith("ITEM: BOX BOUNDS"):
                box_lines = [line, *islice(stream, 3)]
            elif line.startswith("ITEM: ATOMS"):
                if len(atom_lines := list(islice(stream, atom_count))) < atom_count:
                    return  # the simulation is still writing this frame
                yield partial(_parse_frame, line.split()[2:], atom_lines, box_lines, scale)


def _parse_frame(names: list[str], lines: list[str], box_lines: list[str], scale: float) -> Frame:
    styles = (e for e in _COORDINATE_STYLES if all(axis + e in names for axis in "xyz"))
    if (style := next(styles, None)) is None or "id" not in names:
        raise ValueError("its ATOMS lack id, or x, y and z of one style")
    columns = [names.index(name) for name in ("id", *(axis + style for axis in "xyz"))]
    values = np.loadtxt(lines, usecols=columns, ndmin=2)
    positions = values[values[:, 0].argsort(), 1:]
    origin, box = _parse_box(box_lines)
    if "s" in style:
        positions = origin + positions @ box
    boundaries = box_lines[0].split()[-3:]
    box[[len(flags) == 2 and set(flags) <= set("fsm") for flags in boundaries]] *= (
        _NON_PERIODIC_STRETCH
    )
    return Frame(scale * positions, scale * box)


def _parse_box(lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the origin and the vectors. A triclinic box is stored as its bounding box."""
    bounds = np.loadtxt(lines[1:])
    if bounds.shape[1] > 3:
        raise ValueError("its box is general triclinic; dump it in the restricted form")
    xy, xz, yz = bounds[:, 2] if bounds.shape[1] == 3 else (0, 0, 0)
    low = bounds[:, 0] - [min(0, xy, xz, xy + xz), min(0, yz), 0]
    high = bounds[:, 1] - [max(0, xy, xz, xy + xz), max(0, yz), 0]
    return low, np.diag(high - low) + np.array([[0, 0, 0], [xy, 0, 0], [xz, yz, 0]])
