"""Choosing the reader for a topology, and for the frames of a trajectory."""

import os
from collections.abc import Callable, Iterator
from itertools import batched, islice

import numpy as np

from mutuo.io.errors import translate_errors
from mutuo.io.molecules.formats import amber, cif, gro, lammps, pdb, psf, trr
from mutuo.io.molecules.library import (
    FilePath,
    Frame,
    Frames,
    TopologyFile,
    check_path,
    import_mdtraj,
)
from mutuo.io.options import STRUCTURE_SUFFIXES, get_suffix
from mutuo.runtime.errors import InputError
from mutuo.runtime.memory import require_memory

_CIF_SUFFIXES = (".cif", ".mmcif", ".pdbx")
_TOPOLOGY_READERS: dict[str, Callable[[str], TopologyFile]] = {
    ".gro": gro.read_topology,
    ".pdb": pdb.read_topology,
    ".psf": psf.read_topology,
    **dict.fromkeys((".prmtop", ".parm7", ".prm7"), amber.read_topology),
    **dict.fromkeys(_CIF_SUFFIXES, cif.read_topology),
}
_FRAME_READERS: dict[str, Callable[[str], Iterator[Callable[[], Frame]]]] = {
    ".gro": gro.iterate_frames,
    ".lammpstrj": lammps.iterate_frames,
    ".pdb": pdb.iterate_frames,
    ".trr": trr.iterate_frames,
    **dict.fromkeys(_CIF_SUFFIXES, cif.iterate_frames),
}
# These hold a single frame; mdtraj can count the frames of those without parsing them.
_WHOLE_FILE_SUFFIXES = (".mol2", ".rst7", ".restrt", ".inpcrd", ".ncrst", ".xml")
_INDEXED_SUFFIXES = (".xtc", ".dcd", ".nc", ".ncdf", ".netcdf")
_MEMORY_PER_TEXT_BYTE = 20
_ATOMS_PER_CHUNK, _MAX_CHUNK_FRAMES = 2_000_000, 10_000
_MIN_BOX_LENGTH = 0.9  # nm; a smaller box is a placeholder, such as the PDB's cell of 1 Å
_ATOM_COUNT_REMEDY = "Give a topology of exactly the atoms that were saved"


def get_topology_path(trajectory: str, topology: FilePath | None) -> str:
    if topology is None and get_suffix(trajectory) not in (*STRUCTURE_SUFFIXES, ".h5"):
        raise InputError(
            f"{trajectory} does not name its atoms; give a topology (--topology in the command), "
            "such as the .gro, .pdb, .psf or .prmtop file that it was run from."
        )
    return trajectory if topology is None else check_path(topology)


def load_topology(path: str) -> TopologyFile:
    if get_suffix(path) == ".tpr":
        raise InputError(
            f"{path} cannot be read; convert it with gmx editconf -f {path} -o topology.pdb."
        )
    mdtraj, read = import_mdtraj(), _TOPOLOGY_READERS.get(get_suffix(path))
    with translate_errors(path, "a topology"):
        loaded = read(path) if read else TopologyFile(mdtraj.load_topology(path))
    if not loaded.topology.n_atoms:
        raise InputError(f"{path} holds no atoms; give the structure that the run started from.")
    return loaded


def count_frames(path: str) -> int | None:
    """Return the number of frames, if it is known without parsing them."""
    with translate_errors(path, "a trajectory"):
        if get_suffix(path) == ".trr":
            return sum(1 for _ in trr.iterate_frames(path))
        if get_suffix(path) in _INDEXED_SUFFIXES:
            with import_mdtraj().open(path) as file:
                return len(file)
    return None


def iterate_chunks(
    path: str, loaded: TopologyFile, topology_path: str, skip: int = 0, stride: int = 1
) -> Iterator[Frames]:
    """Yield every atom of the frames `skip`, `skip + stride` and so on, a few frames at a time."""
    atom_count = loaded.topology.n_atoms
    size = max(min(_ATOMS_PER_CHUNK // atom_count, _MAX_CHUNK_FRAMES), 1)
    read = _read_with_own_parser if get_suffix(path) in _FRAME_READERS else _read_with_mdtraj
    expected = f"frames of the {atom_count:,} atoms in {topology_path}"
    with translate_errors(path, expected, f"{_ATOM_COUNT_REMEDY}, and a complete file"):
        for frames in read(path, loaded, size, skip, stride):
            if frames.n_atoms != atom_count:
                raise InputError(
                    f"{path} has {frames.n_atoms:,} atoms and {topology_path} has "
                    f"{atom_count:,}. {_ATOM_COUNT_REMEDY}."
                )
            frames.topology = loaded.topology
            lengths = frames.unitcell_lengths
            if lengths is not None and not lengths.min() >= _MIN_BOX_LENGTH:
                frames.unitcell_vectors = None
            yield frames


def _read_with_own_parser(
    path: str, loaded: TopologyFile, size: int, skip: int, stride: int
) -> Iterator[Frames]:
    parsers = islice(_FRAME_READERS[get_suffix(path)](path), skip, None, stride)
    for chunk in batched((parse() for parse in parsers), size, strict=False):
        positions, boxes = zip(*chunk, strict=True)
        if len(set(map(len, positions))) > 1:
            raise ValueError("its frames differ in their number of atoms")
        frames = import_mdtraj().Trajectory(np.array(positions, np.float32), None)
        if all(box is not None and box.diagonal().all() for box in boxes):
            frames.unitcell_vectors = np.array(boxes, np.float32)
        yield frames


def _read_with_mdtraj(
    path: str, loaded: TopologyFile, size: int, skip: int, stride: int
) -> Iterator[Frames]:
    """mdtraj ignores its own `skip` for some formats, so the frames are selected here."""
    mdtraj, suffix, start = import_mdtraj(), get_suffix(path), 0
    if suffix in _WHOLE_FILE_SUFFIXES:
        memory = _MEMORY_PER_TEXT_BYTE * os.path.getsize(path)
        require_memory(memory, f"Reading {path}", "convert it to XTC or DCD")
        has_topology = suffix in STRUCTURE_SUFFIXES
        chunks = [mdtraj.load(path) if has_topology else mdtraj.load(path, top=loaded.topology)]
    else:
        chunks = mdtraj.iterload(path, chunk=size, top=loaded.topology)
    for frames in chunks:
        offsets = start + np.arange(len(frames)) - skip
        start += len(frames)
        if suffix in (".mdcrd", ".crd") and loaded.box_angle and frames.unitcell_angles is not None:
            frames.unitcell_angles = np.full((len(frames), 3), loaded.box_angle)
        if len(kept := np.flatnonzero((offsets >= 0) & (offsets % stride == 0))):
            yield frames if len(kept) == len(frames) else frames.slice(kept, copy=False)
