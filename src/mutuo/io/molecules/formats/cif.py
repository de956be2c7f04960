"""mmCIF.

mdtraj loads all models at once, stores insertion codes as segments, and may name chains by their
internal ids. It also takes residue 82A for an alternate location of 82, and fails on an unknown
cell. So it is given only the first model, without alternate locations or a cell.
"""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, chain, groupby, takewhile
from typing import Any, NamedTuple

import numpy as np

from mutuo.io.molecules.library import (
    NM_PER_ANGSTROM,
    Frame,
    TopologyFile,
    import_mdtraj,
    open_text,
    parse_box,
)

_ATOM_PREFIX = "_atom_site."
_TOKEN = re.compile(r"""'.*?'(?!\S)|".*?"(?!\S)|\S+""")
_CELL_FIELDS = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
_END_OF_LOOP = ("_", "loop_", "data_")
_IDENTITY_FIELD = re.compile(r"(auth|label)_(asym|seq|atom)_id|pdbx_PDB_ins_code")


class _Model(NamedTuple):
    fields: list[str]
    rows: list[tuple[str, ...]]

    def get_column(self, field: str) -> list[str]:
        index = self.fields.index(field)
        return [row[index].strip("'\"") for row in self.rows]

    def drop_alternate_locations(self) -> _Model:
        """Keep the first location of each atom."""
        if "label_alt_id" not in self.fields:
            return self
        index = self.fields.index("label_alt_id")
        key_indices = [i for i, field in enumerate(self.fields) if _IDENTITY_FIELD.fullmatch(field)]
        rows, seen_keys = [], set()
        for row in self.rows:
            key = tuple(row[i] for i in key_indices)
            if row[index] in (".", "?") or key not in seen_keys:
                rows.append((*row[:index], ".", *row[index + 1 :]))
            seen_keys.add(key)
        return _Model(self.fields, rows)

    def parse(self, other_categories: str) -> Any:
        from mdtraj.formats.pdbx.pdbxfile import PDBxFile

        lines = ["loop_", *(_ATOM_PREFIX + field for field in self.fields)]
        lines += map(" ".join, self.rows)
        return PDBxFile(io.StringIO(other_categories + "\n".join(lines) + "\n"))


def read_topology(path: str) -> TopologyFile:
    if (model := next(_split_models(path), None)) is None:
        return TopologyFile(import_mdtraj().Topology())
    model = model.drop_alternate_locations()
    other_categories = re.sub(r"(?m)^_cell\.", "_ignored_cell.", _read_other_categories(path))
    topology = model.parse(other_categories).topology
    codes = [residue.segment_id for residue in topology.residues]
    for residue in topology.residues:
        residue.segment_id = ""
    if "auth_asym_id" in model.fields:  # the chain as the PDB format and viewers name it
        serials, chain_ids = model.get_column("id"), model.get_column("auth_asym_id")
        chain_by_serial = dict(zip(serials[::-1], chain_ids[::-1], strict=True))
        for polymer in topology.chains:
            polymer.chain_id = chain_by_serial[str(polymer.atom(0).serial)]
    for atom in topology.atoms:
        atom.serial = atom.index + 1  # mdtraj keeps it as text, which its PDB writer rejects
    return TopologyFile(topology, codes)


def iterate_frames(path: str) -> Iterator[Callable[[], Frame]]:
    cell = dict(re.findall(r"(?m)^_cell\.(\w+)\s+([\d.]+)", _read_other_categories(path)))
    box = parse_box([cell.get(field, "") for field in _CELL_FIELDS])
    return (partial(_parse_frame, model, box) for model in _split_models(path))


def _parse_frame(model: _Model, box: np.ndarray | None) -> Frame:
    model = model.drop_alternate_locations()
    positions = np.array([model.get_column(f"Cartn_{axis}") for axis in "xyz"], float).T
    return Frame(NM_PER_ANGSTROM * positions, box)


def _iterate_lines(path: str) -> Iterator[str]:
    """Yield lines without indentation or comments. A multi-line text field becomes unknown."""
    is_in_text = False
    with open_text(path) as stream:
        for line in stream:
            if line.startswith(";"):
                is_in_text = not is_in_text
                line = "?" + line[1:]  # yielded only for the closing delimiter
            if is_in_text:
                continue
            if "#" in line:
                line = " ".join(takewhile(lambda token: token[0] != "#", _TOKEN.findall(line)))
            if line := line.strip():
                yield line + "\n"


def _label_lines(path: str) -> Iterator[tuple[str, bool]]:
    """Yield each line of the first data block, and whether it is a field or a row of the atoms."""
    is_atom_line, block_count = False, 0
    for line in _iterate_lines(path):
        if (block_count := block_count + line.startswith("data_")) > 1:
            return
        if line.startswith(_END_OF_LOOP):
            is_atom_line = line.startswith(_ATOM_PREFIX)
        yield line, is_atom_line


def _read_other_categories(path: str) -> str:
    lines: list[str] = []
    for line, is_atom_line in _label_lines(path):
        if not is_atom_line:
            lines.append(line)
        elif lines and lines[-1].startswith("loop_"):  # which introduced the atoms
            lines.pop()
    return "".join(lines) + "\n"


def _split_models(path: str) -> Iterator[_Model]:
    lines = (line for line, is_atom_line in _label_lines(path) if is_atom_line)
    fields = []
    while (line := next(lines, "")).startswith(_ATOM_PREFIX):
        fields.append(line.split()[0].removeprefix(_ATOM_PREFIX))
    tokens = chain.from_iterable(map(_TOKEN.findall, chain([line], lines)))
    rows = batched(tokens, max(len(fields), 1), strict=True)
    number_columns = [index for index, field in enumerate(fields) if field == "pdbx_PDB_model_num"]
    for _, model_rows in groupby(rows, lambda row: [row[index] for index in number_columns]):
        yield _Model(fields, list(model_rows))
