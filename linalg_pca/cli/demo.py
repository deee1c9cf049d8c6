"""`linalg-pca demo`: `fit` on the wine table that comes with scikit-learn."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from linalg_pca.cli import options
from linalg_pca.cli.fit import fit


def demo(report: options.Report = None, as_json: options.Json = False) -> None:
    """Analyse 178 wines by 13 chemical measurements, standardised."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "wine.csv")
        _write_wines(path)
        fit([str(path)], standardize=True, report=report, color="cultivar", as_json=as_json)
    if not (report or as_json):
        print("\nSee the plots with: linalg-pca demo --report wine.html")
        print("Analyse your own table with: linalg-pca fit FILE --standardize")


def _write_wines(path: Path) -> None:
    from sklearn.datasets import load_wine

    wine = load_wine()
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["cultivar", *wine.feature_names])
        for cultivar, measurements in zip(wine.target, wine.data.tolist(), strict=True):
            writer.writerow(["ABC"[cultivar], *measurements])
