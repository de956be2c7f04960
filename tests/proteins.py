"""Small proteins with true bond lengths, and files of their motion."""

import mdtraj
import numpy as np
from scipy.spatial.transform import Rotation

BOX = 5.0  # nm


def backbone(phi, psi):
    """N, CA and C of each residue, as (frames, atoms, 3), from angles as (frames, residues)."""
    start = np.array([[0, 0, 0], [0.146, 0, 0], [0.2, 0.142, 0]])
    atoms = [np.tile(each, (len(phi), 1)) for each in start]
    for i in range(1, phi.shape[1]):
        omega = np.full(len(phi), np.pi)
        for length, bend, twist in (
            (0.133, 2.03, psi[:, i - 1]),
            (0.146, 2.12, omega),
            (0.152, 1.94, phi[:, i]),
        ):
            a, b, c = atoms[-3:]
            along = _unit(c - b)
            normal = _unit(np.cross(b - a, along))
            aside = (
                np.cos(twist)[:, None] * np.cross(normal, along) + np.sin(twist)[:, None] * normal
            )
            atoms.append(c + length * (np.sin(bend) * aside - np.cos(bend) * along))
    return np.stack(atoms, axis=1)


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def helix(rng, frames=60, residues=12):
    phi, psi = rng.normal([[[-1.0]], [[-0.8]]], 0.08, (2, frames, residues))
    return backbone(phi, psi)


def topology(*chains, ids=None, extra=()):
    """Each chain is its residues' numbers. `extra` are (residue, atom) of one atom each."""
    top = mdtraj.Topology()
    for i, numbers in enumerate(chains):
        chain = top.add_chain(ids and ids[i])
        for number in numbers:
            residue = top.add_residue("ALA", chain, number)
            for name in ("N", "CA", "C"):
                top.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    for i, (residue, atom) in enumerate(extra):
        top.add_atom(
            atom, mdtraj.element.carbon, top.add_residue(residue, top.add_chain(), 901 + i)
        )
    return top


def tumbled(rng, xyz):
    turns = Rotation.from_quat(rng.normal(size=(len(xyz), 4))).as_matrix()
    return xyz @ turns + rng.uniform(0, BOX, (len(xyz), 1, 3))


def save(xyz, top, *paths, angles=(90, 90, 90), wrap=False):
    """Every frame to the first path, and the first frame to the others."""
    run = mdtraj.Trajectory(
        xyz, top, None, np.full((len(xyz), 3), BOX), np.tile(angles, (len(xyz), 1))
    )
    if wrap:
        box = run.unitcell_vectors[0]
        run.xyz = xyz @ np.linalg.inv(box) % 1 @ box
    run.save(paths[0])
    for path in paths[1:]:
        run[0].save(path)
