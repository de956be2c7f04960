"""PDB. mdtraj loads all models at once, gives them one box, and drops insertion codes."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mutuo.io.molecules.library import (
    NM_PER_ANGSTROM,
    Frame,
    TopologyFile,
    import_mdtraj,
    open_text,
    parse_box,
)

_CELL_FIELDS = ((6, 15), (15, 24), (24, 33), (33, 40), (40, 47), (47, 54))


def read_topology(path: str) -> TopologyFile:
    mdtraj = import_mdtraj()
    lines, _ = next(_split_models(path), ([], ""))
    if not lines:
        return TopologyFile(mdtraj.Topology())
    with open_text(path) as stream, tempfile.TemporaryDirectory() as directory:
        bonds = [line for line in stream if line.startswith("CONECT")]
        (first_model := Path(directory, "model.pdb")).write_text("".join(lines + bonds), "utf-8")
        topology = mdtraj.load_pdb(str(first_model)).topology
    codes = None
    if any(line[26:27].strip() for line in lines):
        codes = [residue.insertion_code.strip() for residue in _parse_residues(lines)]
    return TopologyFile(topology, codes)


def iterate_frames(path: str) -> Iterator[Callable[[], Frame]]:
    return (partial(_parse_frame, *model) for model in _split_models(path))


def _split_models(path: str) -> Iterator[tuple[list[str], str]]:
    """Yield the atom records of each model, and the latest CRYST1 record."""
    lines: list[str] = []
    cell = ""
    with open_text(path) as stream:
        for line in stream:
            record = line[:6].strip()
            if record in ("ATOM", "HETATM") or (record == "TER" and lines):
                lines.append(line.rstrip("\n") + "\n")
            elif record == "CRYST1":
                cell = line
            elif record in ("MODEL", "ENDMDL", "END") and lines:
                yield lines, cell
                lines = []
    if lines:
        yield lines, cell


def _parse_residues(lines: list[str]) -> list[Any]:
    from mdtraj.formats.pdb.pdbstructure import PdbStructure

    return list(PdbStructure(lines).iter_residues())


def _parse_frame(lines: list[str], cell: str) -> Frame:
    positions = [
        atom.get_position() for residue in _parse_residues(lines) for atom in residue.atoms
    ]
    box = parse_box([cell[start:stop] for start, stop in _CELL_FIELDS])
    return Frame(NM_PER_ANGSTROM * np.array(positions), box)
