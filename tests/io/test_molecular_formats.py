"""Units, numbering, boxes and absent frames in each trajectory and topology format."""

import struct
import tracemalloc
from pathlib import Path

import mdtraj
import numpy as np
import pytest
from proteins import helix, save, topology

import mutuo
from mutuo import InputError, read_trajectory
from mutuo.io.molecules import loading
from mutuo.runtime import memory

pytestmark = [
    pytest.mark.usefixtures("directory"),
    pytest.mark.filterwarnings("ignore:.*netCDF4"),
]

TOPOLOGY = topology(range(1, 5))
XYZ = helix(np.random.default_rng(0), frames=5, residues=4) + 1.5
# A triclinic box that changes with each frame, as under constant pressure.
BOXES = np.array([[4, 0, 0], [1, 5, 0], [-0.5, 1.5, 6]]) * np.linspace(1, 1.04, 5)[:, None, None]


def make_run():
    run = mdtraj.Trajectory(XYZ, TOPOLOGY)
    run.unitcell_vectors = BOXES
    return run


def load_frames(name, topology_name="top.pdb", **selection):
    make_run()[0].save("top.pdb")
    chunks = loading.iterate_chunks(name, loading.load_topology(topology_name), "top", **selection)
    return mdtraj.join(list(chunks))


def write_trr(name, real=">f4"):
    """Each frame is followed by one that has only velocities, and no box."""
    with open(name, "wb") as stream:
        for xyz, box in zip(XYZ, BOXES, strict=True):
            for sections in ({2: box, 3: box + 1, 7: xyz, 8: -xyz}, {8: -xyz}):
                data = [np.asarray(sections.get(i, []), real).tobytes() for i in range(10)]
                stream.write(struct.pack(">3i", 1993, 13, 12) + b"GMX_trn_file")
                stream.write(struct.pack(">13i", *map(len, data), len(xyz), 0, 0))
                stream.write(np.zeros(2, real).tobytes() + b"".join(data))


def write_lammps(name, style="", boundaries="pp pp pp"):
    """The atoms are in reverse order, with ids that have gaps."""
    lines = []
    for xyz, box in zip(10 * XYZ, 10 * BOXES, strict=True):
        origin = np.array([-3, 2, 1])
        corners = origin + np.array(list(np.ndindex(2, 2, 2))) @ box
        bounds = zip(corners.min(0), corners.max(0), box[[1, 2, 2], [0, 0, 1]], strict=True)
        points = (xyz - origin) @ np.linalg.inv(box) if "s" in style else xyz
        lines += ["ITEM: TIMESTEP", 0, "ITEM: NUMBER OF ATOMS", len(xyz)]
        lines += [
            f"ITEM: BOX BOUNDS xy xz yz {boundaries}",
            *(f"{a} {b} {c}" for a, b, c in bounds),
        ]
        lines += [f"ITEM: ATOMS id type x{style} y{style} z{style}"]
        lines += reversed([f"{2 * i + 1} 1 {x} {y} {z}" for i, (x, y, z) in enumerate(points)])
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def write_pdb_with_boxes(name):
    models = []
    for frame in make_run():
        frame.save("frame.pdb")
        lines = Path("frame.pdb").read_text().splitlines(keepends=True)
        models += [line for line in lines if line.startswith(("CRYST1", "MODEL", "ATOM", "END"))]
    Path(name).write_text("".join(models))


def write_prmtop(name):
    sections = {
        "POINTERS": ("10I8", f"{12:8}" + f"{0:8}" * 9 + f"\n{0:8}{4:8}"),
        "ATOM_NAME": ("20a4", "N   CA  C   " * 4),
        "RESIDUE_LABEL": ("20a4", "ALA " * 4),
        "RESIDUE_POINTER": ("10I8", f"{1:8}{4:8}{7:8}{10:8}"),
        "BONDS_INC_HYDROGEN": ("10I8", ""),
        "BONDS_WITHOUT_HYDROGEN": ("10I8", ""),
        "BOX_DIMENSIONS": ("5E16.8", f"{109.471219:16.8E}" + f"{50:16.8E}" * 3),
    }
    lines = (f"%FLAG {flag}\n%FORMAT({form})\n{data}\n" for flag, (form, data) in sections.items())
    Path(name).write_text("%VERSION  VERSION_STAMP = V0001.000\n" + "".join(lines))


WRITERS = {
    **{f"run.{e}": lambda name: make_run().save(name) for e in ("xtc", "trr", "dcd", "nc", "gro")},
    "velocities.trr": write_trr,
    "double.trr": lambda name: write_trr(name, ">f8"),
    "plain.lammpstrj": write_lammps,
    "scaled.lammpstrj": lambda name: write_lammps(name, "s"),
    "unwrapped.lammpstrj": lambda name: write_lammps(name, "su"),
    "run.pdb": write_pdb_with_boxes,
}


@pytest.mark.parametrize("name", WRITERS)
def test_positions_and_boxes_are_in_nanometres_for_each_frame(monkeypatch, name):
    WRITERS[name](name)
    monkeypatch.setattr(loading, "_MAX_CHUNK_FRAMES", 2)
    for selection, kept in (({}, slice(None)), ({"skip": 1, "stride": 3}, slice(1, None, 3))):
        frames = load_frames(name, **selection)
        assert frames.xyz == pytest.approx(XYZ[kept], abs=1e-3)
        assert frames.unitcell_vectors == pytest.approx(BOXES[kept], abs=2e-3)


@pytest.mark.parametrize("name", ["a.cif", "a.rst7", "a.ncrst"])
def test_single_frames(name):
    make_run()[0].save(name)
    assert load_frames(name).xyz == pytest.approx(XYZ[:1], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "first_record"), [("a.pdb", "ATOM"), ("a.pdb", "CRYST1"), ("a.cif", "data_")]
)
def test_byte_order_mark_does_not_hide_the_first_record(name, first_record):
    make_run()[0].save(name)
    text = Path(name).read_text()
    Path(name).write_text(text[text.index(first_record) :], "utf-8-sig")
    frames = load_frames(name, name)
    assert frames.xyz == pytest.approx(XYZ[:1], abs=1e-3)
    assert (frames.unitcell_vectors is None) == (first_record == "ATOM")


def test_cif_models_are_parsed_only_when_selected():
    make_run().save("run.cif")
    *others, last_row = [line for line in Path("run.cif").read_text().splitlines() if line != "#"]
    # A row may continue on the next line, and a model that is not selected may be damaged.
    wrapped = [line.replace(" CA ", "\nCA ", 1) for line in others]
    Path("run.cif").write_text("\n".join([*wrapped, last_row.replace(".", "x")]))
    frames = load_frames("run.cif", skip=1, stride=2)
    assert frames.xyz == pytest.approx(XYZ[1::2], abs=1e-3)
    assert frames.unitcell_vectors[1] == pytest.approx(BOXES[0], abs=2e-3)


def test_an_mdcrd_box_takes_its_angles_from_the_prmtop():
    write_prmtop("top.prmtop")
    save(XYZ, TOPOLOGY, "run.mdcrd")
    frames = load_frames("run.mdcrd", "top.prmtop")
    assert frames.xyz == pytest.approx(XYZ, abs=1e-3)
    assert frames.unitcell_angles == pytest.approx(np.full((5, 3), 109.471219))


def test_a_wall_is_not_a_periodic_boundary():
    write_lammps("run.lammpstrj", boundaries="pp pp ff")
    lengths = load_frames("run.lammpstrj").unitcell_lengths[0]
    assert lengths[0] == pytest.approx(4) and lengths[2] > 50


@pytest.mark.parametrize("name", ["run.trr", "run.gro"])
def test_a_truncated_frame_is_refused(name):
    save(XYZ, TOPOLOGY, name, "top.pdb")
    Path(name).write_bytes(Path(name).read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read_trajectory(name, "top.pdb")


def list_residues(topology_name, select="name CA"):
    make_run().save("run.xtc")
    return list(read_trajectory("run.xtc", topology_name, select, fit="none").columns.unique(0))


def test_amber_numbers_residues_from_one():
    write_prmtop("top.prmtop")
    assert list_residues("top.prmtop") == ["ALA1", "ALA2", "ALA3", "ALA4"]
    assert list_residues("top.prmtop", "name CA and resSeq 2 to 3") == ["ALA2", "ALA3"]


RESIDUE_IDS = [("-1", ""), ("82", ""), ("82", "A"), ("83", "")]
ATOMS = [(number, code, name) for number, code in RESIDUE_IDS for name in ("N", "CA", "C")]


def test_psf_insertion_codes():
    lines = (
        f"{i} H {n}{code} ALA {name} X 0.0 12.01 0\n" for i, (n, code, name) in enumerate(ATOMS, 1)
    )
    Path("top.psf").write_text(
        f"PSF\n\n1 !NTITLE\n* x\n\n12 !NATOM\n{''.join(lines)}\n0 !NBOND\n\n"
    )
    assert list_residues("top.psf") == ["ALA-1", "ALA82", "ALA82A", "ALA83"]


def test_cif_has_the_authors_chains_and_insertion_codes():
    fields = (
        "id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id label_seq_id "
        "pdbx_PDB_ins_code auth_seq_id auth_asym_id Cartn_x Cartn_y Cartn_z"
    )
    rows = [
        f"{i + 1} {name[0]} {name} . ALA A {i // 3 + 1} {code or '?'} {number} H {x} {y} {z}\n"
        for i, ((number, code, name), (x, y, z)) in enumerate(zip(ATOMS, 10 * XYZ[0], strict=True))
    ]
    rows.append("13 O O . HOH B . ? 200 H 0 0 0\n")
    header = "".join(f"_atom_site.{field}\n" for field in fields.split())
    Path("top.cif").write_text(f"data_x\nloop_\n{header}{''.join(rows)}")
    mutuo.write_bfactors("out.pdb", {"H:ALA82A": 0.5, "ALA-1": 0.25}, "top.cif")
    lines = [line for line in Path("out.pdb").read_text().splitlines() if line[12:16] == " CA "]
    assert {line[21:27]: float(line[60:66]) for line in lines} == {
        "H  -1 ": 0.25,
        "H  82 ": 0,
        "H  82A": 0.5,
        "H  83 ": 0,
    }


@pytest.mark.parametrize("name", ["run.gro", "run.pdb"])
def test_text_trajectories_are_streamed(monkeypatch, name):
    make_run()[0].save(name)
    frame = Path(name).read_text()
    Path(name).write_text(frame * 2000)
    monkeypatch.setattr(loading, "_MAX_CHUNK_FRAMES", 2)
    read_trajectory(name, stride=1000)  # imports are not part of the peak
    tracemalloc.start()
    frame_count = len(read_trajectory(name, stride=1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frame_count == 2 and peak < len(frame) * 2000


def test_frames_that_do_not_fit_are_refused_before_any_is_read(monkeypatch):
    save(XYZ, TOPOLOGY, "run.xtc", "top.pdb")
    monkeypatch.setattr(memory, "_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_free_bytes", lambda: 100)
    monkeypatch.setattr(mdtraj, "iterload", None)
    with pytest.raises(InputError, match=r"Reading 5 frames of run\.xtc needs"):
        read_trajectory("run.xtc", "top.pdb")


@pytest.mark.parametrize("indentation", ["", "  "])
def test_cif_has_text_fields_an_unknown_cell_and_alternate_locations(indentation):
    fields = (
        "id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id "
        "pdbx_PDB_ins_code auth_seq_id Cartn_x Cartn_y Cartn_z"
    )
    lines = [f"_cell.{name} ?" for name in ("length_a", "length_b", "length_c")]
    lines += ["loop_", "", *(f"_atom_site.{field}" for field in fields.split())]
    lines += [
        "1 C CA . ALA H ? 82 1 0 0 # a comment",
        "2 C CA A SER H A 82 2 0 0",
        "3 C CA B SER H A 82 9 9 9",
        """4 O "O5'" . SER H A 82 3 0 0""",
    ]
    text = "data_x\n_refine.details\n;See\ndata_set 2 and\n_atom_site.occupancy\n;\n"
    Path("top.cif").write_text(text + "".join(f"{indentation}{line}\n" for line in lines))
    loaded = loading.load_topology("top.cif")
    assert [atom.name for atom in loaded.topology.atoms] == ["CA", "CA", "O5'"]
    assert loaded.insertion_codes == ["", "A"]
    frames = load_frames("top.cif", "top.cif")
    assert frames.xyz[0, :, 0] == pytest.approx([0.1, 0.2, 0.3])
    assert frames.unitcell_vectors is None
