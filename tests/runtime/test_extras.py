import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("file", "module", "extra"),
    [("run.pdb", "mdtraj", "md"), ("cells.h5ad", "anndata", "cells"), ("a.h5", "h5py", "volumes")],
)
def test_a_missing_extra_gives_the_install_command(command, monkeypatch, file, module, extra):
    Path(file).touch()
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in command("matrix", file, status=2)


def test_a_small_job_loads_no_extra_and_once_cached_no_compiler(directory, rng):
    np.savetxt("table.dat", rng.normal(size=(50, 3)))
    arguments = [sys.executable, "-X", "importtime", "-m", "mutuo", "matrix", "table.dat"]
    first, second = (
        subprocess.run(arguments, capture_output=True, text=True, check=True) for _ in range(2)
    )
    loaded = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert first.stdout == second.stdout and "numba" in loaded
    assert not loaded & {"mdtraj", "anndata", "h5py", "tqdm", "numba.np.linalg"}
