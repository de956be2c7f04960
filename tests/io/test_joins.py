"""Two files of variables, joined by ids that are missing or repeated in a few rows."""

import math
from pathlib import Path

import pytest

pytestmark = pytest.mark.parametrize("prefix", ["s", "10"])


def write_files(prefix, blank_count=0, repeat_count=0, second_id_name="id"):
    """The second file has the same rows in reverse order. Its blank ids are other rows'."""
    rows = [(f"{prefix}{index}", "uv"[index % 2]) for index in range(40)]
    second_rows = rows[::-1] + rows[:repeat_count]
    for name, header, file_rows in (("a", "id,x", rows), ("b", f"{second_id_name},y", second_rows)):
        lines = [
            f"{item * (index >= blank_count)},{label}"
            for index, (item, label) in enumerate(file_rows)
        ]
        Path(f"{name}.csv").write_text("\n".join([header, *lines]))


@pytest.mark.parametrize("blank_count", [1, 3])
def test_rows_without_an_id_match_no_row(command, prefix, blank_count):
    write_files(prefix, blank_count)
    result = command("mi", "a.csv", "b.csv", "--json")
    assert result["n"] == 40 - 2 * blank_count
    assert result["mi"] == pytest.approx(math.log(2), abs=0.02)


def test_a_repeated_id_is_refused_with_its_own_column_name(command, prefix):
    write_files(prefix, repeat_count=1, second_id_name="sample_id")
    message = command("mi", "a.csv", "b.csv", status=2)
    assert f"column 'sample_id' of b.csv repeats the id '{prefix}0'" in message
