import inspect
import subprocess
import sys
from dataclasses import fields

import linalg_pca as lp
from linalg_pca.cli.fit import fit
from linalg_pca.io.options import Options


def test_every_option_of_the_reader_is_a_keyword_of_read_table_and_a_flag_of_fit():
    names = {field.name for field in fields(Options)}
    assert set(inspect.signature(lp.read_table).parameters) == {"path", *names}
    assert names <= set(inspect.signature(fit).parameters)


def test_help_loads_neither_numpy_nor_numba():
    script = "import sys; from linalg_pca.cli import main; main(['fit', '-h']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8").split()
    assert "linalg_pca.cli.fit" in words
    assert not {"numpy", "numba"} & set(words)
