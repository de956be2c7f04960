"""Time whole jobs, from the user's file to the figures, beside what users would pick instead.

python benchmarks/jobs.py          # everything: a few minutes
python benchmarks/jobs.py genes    # the cases whose names match a pattern
"""

from functools import partial

import anndata
import ennemi
import mdtraj
import numpy as np
import pandas as pd
import scanpy
from normi import NormalizedMI
from scipy import sparse
from scipy.signal import lfilter
from sklearn.feature_selection import mutual_info_classif
from timing import FOLDER, case, main

import mutuo


def simulate(rng, residues, frames):
    """A coiled backbone that moves along ten slow modes, and jitters."""
    topology = mdtraj.Topology()
    chain = topology.add_chain()
    for number in range(residues):
        residue = topology.add_residue("ALA", chain, number + 1)
        for name in ("N", "CA", "C"):
            topology.add_atom(name, mdtraj.element.get_by_symbol(name[0]), residue)
    along = np.arange(3 * residues)
    coil = np.c_[0.15 * np.cos(0.9 * along), 0.15 * np.sin(0.9 * along), 0.06 * along]
    modes = np.sin(np.pi * np.outer(np.arange(1, 11), along) / len(along))
    slow = lfilter([0.005], [1, -0.9], rng.normal(size=(frames, 3, 10)), axis=0)
    xyz = coil + (slow @ modes).swapaxes(1, 2) + rng.normal(0, 0.015, (frames, len(along), 3))
    run, files = mdtraj.Trajectory(xyz, topology), (FOLDER / "run.xtc", FOLDER / "run.pdb")
    run.save(files[0])
    run[0].save(files[1])
    return files


def normi(values, dims):
    NormalizedMI(n_dims=dims, verbose=False).fit(values.reshape(len(values), -1).astype(float))


def residues(rng, count, frames, method="auto"):
    path, topology = simulate(rng, count, frames)

    def by_hand():
        run = mdtraj.load(path, top=topology)
        run = run.atom_slice(run.topology.select("name CA"))
        normi(run.superpose(run).xyz, 3)

    def ours():
        mutuo.mutual_info_matrix(mutuo.read_trajectory(path, topology), method=method)

    return ours, {"mdtraj and NorMI": by_hand}


def dihedrals(rng, count, frames):
    path, topology = simulate(rng, count, frames)

    def angles():
        run = mdtraj.load(path, top=topology)
        return np.c_[mdtraj.compute_phi(run)[1], mdtraj.compute_psi(run)[1]]

    def ours():
        mutuo.mutual_info_matrix(mutuo.read_trajectory(path, topology, dihedrals=True))

    return ours, {
        "mdtraj and NorMI": lambda: normi(angles(), 1),
        "mdtraj and ennemi": lambda: ennemi.pairwise_mi(angles(), k=5),
    }


def sequence(rng, genes, cells):
    """Counts in eight types of cell, of which four in five are zero."""
    kind = rng.integers(8, size=cells)
    levels = rng.lognormal(-2.2, 1.3, genes) * np.where(rng.random((8, genes)) < 0.02, 5, 1)
    counts = rng.poisson(rng.lognormal(0, 0.5, (cells, 1)) * levels[kind])
    adata = anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)))
    adata.obs["type"] = pd.Categorical([f"type {each}" for each in kind])
    adata.obs["total_counts"] = counts.sum(axis=1)
    adata.write_h5ad(path := FOLDER / "cells.h5ad")
    return partial(anndata.read_h5ad, path)


def markers(rng, peer):
    load = sequence(rng, 2000, 10_000)

    def information():
        adata = load()
        mutual_info_classif(adata.X.tocsc(), adata.obs.type.cat.codes, n_jobs=-1)

    def wilcoxon(genes=None):
        scanpy.pp.normalize_total(adata := load() if genes is None else load()[:, :genes].copy())
        scanpy.pp.log1p(adata)
        scanpy.tl.rank_genes_groups(adata, "type", method="wilcoxon")

    wilcoxon(genes=100)  # it compiles first, and a slow call is timed only once
    peers = {"scikit-learn": information, "scanpy's Wilcoxon test": wilcoxon}
    return lambda: mutuo.rank_features(load(), "type"), {peer: peers[peer]}


def markers_given_depth(rng):
    load = sequence(rng, 200, 10_000)

    def by_hand():
        adata = load()
        kind, depth = adata.obs.type.cat.codes.to_numpy(), adata.obs.total_counts.to_numpy()
        ennemi.estimate_mi(kind, adata.X.toarray(), cond=depth, discrete_y=True, k=5)

    return lambda: mutuo.rank_features(load(), "type", given="total_counts"), {"ennemi": by_hand}


case("40 residues, 2,000 frames", partial(residues, count=40, frames=2000))
case("40 residues, 2,000 frames, ksg", partial(residues, count=40, frames=2000, method="ksg"))
case("78 dihedrals, 2,000 frames", partial(dihedrals, count=40, frames=2000))
case("2,000 genes, 10,000 cells, by MI", partial(markers, peer="scikit-learn"))
case("2,000 genes, 10,000 cells, by a test", partial(markers, peer="scanpy's Wilcoxon test"))
case("200 genes, 10,000 cells, given the library size", markers_given_depth)


if __name__ == "__main__":
    main()
