"""How `explain` describes the steps of `top_eigenpairs`. Each method receives one `note`."""

from linalg_pca.core.results import Array
from linalg_pca.eigen.explanation.recorder import Recorder
from linalg_pca.eigen.lanczos.basis import Basis, RitzPairs
from linalg_pca.eigen.lanczos.convergence import BestPairs
from linalg_pca.eigen.lanczos.operators import Operator


class LanczosRecorder(Recorder):
    def __init__(self) -> None:
        super().__init__()
        self._products_of_run = 0

    def dense_checked(self, a: Operator) -> None:
        self.because("The matrix is dense, so each product reads one triangle of it.")
        self.step("Check the matrix", order=a.n)

    def sparse_checked(self, a: Operator) -> None:
        self.because("The matrix is sparse, so each product reads only its stored entries.")
        self.step("Check the matrix", order=a.n)

    def operator_probed(self, a: Operator) -> None:
        self.because("The matrix is an operator, so each product is one call of its matvec.")
        self.step("Probe the operator", "for size and symmetry", order=a.n, products=a.probes)

    def solved_whole(self, n: int, k: int) -> None:
        if not self.routes:
            self.because(f"For {k:,} of {n:,} pairs, finding them all is quicker than Lanczos.")
        self.take("eigh of the whole matrix")
        self.step("Solve by eigh", order=n)

    def run_started(self, basis: Basis, deflated: int) -> None:
        if not self.routes:
            self.take("block Lanczos")
        self._products_of_run = 0
        remark = f"orthogonal to the {deflated:,} found" if deflated else ""
        self.step("Start a run", remark, block=int(basis.width), capacity=int(basis.capacity))

    def basis_extended(self, basis: Basis, products_of_run: int) -> None:
        products = products_of_run - self._products_of_run
        self._products_of_run = products_of_run
        if not basis.pending:
            self.because(
                "A basis came to span all the space left to it, so eigh solved that whole."
            )
        self.step("Lanczos steps", products=int(products), basis=int(basis.size))

    def ritz_pairs_tested(
        self, best: BestPairs, ritz: RitzPairs, wanted: int, has_converged: bool
    ) -> None:
        if wanted:
            limits = best.residual_limits(ritz.values[:wanted])
            furthest = (ritz.residuals[:wanted] - limits).argmax()
            figures = {"residual": ritz.residuals[furthest], "aim": limits[furthest]}
            remark = "converged" if has_converged else ""
            if not has_converged and figures["residual"] <= figures["aim"]:
                remark = "the other end of the spectrum may yet hold more"
        else:
            remark = "nothing beyond the k-th value" + ("" if has_converged else " yet")
            figures = {"residual": ritz.residuals[0]}
        unscaled = {name: float(value) / best.a.scale for name, value in figures.items()}
        self.step("Rayleigh-Ritz", remark, **unscaled)

    def restarted(self, basis: Basis) -> None:
        self.step("Thick restart", restarts=1, kept=int(basis.size), capacity=int(basis.capacity))

    def run_ended(self, pairs: int) -> None:
        self.step("End the run", new_pairs=pairs)

    def search_needed(self, has_guesses: bool) -> None:
        if has_guesses:
            cause = "A caller's start can hide an eigenvector."
        else:
            cause = "A value may have more copies than one block can find."
        self.because(f"{cause} So Lanczos ran again, orthogonally to the pairs found.")

    def rows_measured(self, products: int, are_values_resolved: bool) -> None:
        if not are_values_resolved:
            self.because(
                "A residual is far above the rounding of the rows that its vector lies on."
            )
        self.step("Measure the rows", "for the values that miss tol", products=products)

    def entries_formed(self, products: int) -> None:
        self.step("Form the array", products=products)

    def residuals_measured(self, residuals: Array, a: Operator) -> None:
        residual = float(residuals.max()) / a.scale
        self.step("Measure the residuals", products=len(residuals), residual=residual)
