"""`linalg-pca verify`: the gallery and the strategies, run on anyone's solver."""

from contextlib import nullcontext
from typing import Annotated, Any

import typer

from linalg_pca.cli.terminal import printing, show


def verify(
    solver: Annotated[
        str | None,
        typer.Argument(
            metavar="[MODULE:FUNCTION]",
            help="A function like numpy.linalg:eigh. The module may be a file in this folder.",
        ),
    ] = None,
    program: Annotated[
        str | None,
        typer.Option("--exec", metavar="PROGRAM", help="Judge a program in any language instead."),
    ] = None,
    top: Annotated[
        bool, typer.Option("--top", help="It is f(a, k), for the k largest pairs.")
    ] = False,
    pca: Annotated[bool, typer.Option("--pca", help="It is f(table, k), or a PCA class.")] = False,
    family: Annotated[
        list[str] | None, typer.Option(help="Try only this family. May be repeated.")
    ] = None,
    definite: Annotated[
        bool, typer.Option("--definite", help="Positive definite matrices only.")
    ] = False,
    float32: Annotated[
        bool, typer.Option("--float32", help="Pass float32, and judge by its ε.")
    ] = False,
    values_only: Annotated[
        bool, typer.Option("--values-only", help="It returns no vectors.")
    ] = False,
    max_size: Annotated[int, typer.Option(min=1, max=500, help="The largest order to try.")] = 40,
    examples: Annotated[int, typer.Option(min=0, help="Inputs from each strategy.")] = 100,
    tol: Annotated[float, typer.Option(min=0, help="An iterative solver's tolerance.")] = 0,
    timeout: Annotated[float, typer.Option(min=0.01, help="Seconds for one call.")] = 60,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if any grade fails.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead.")] = False,
) -> None:
    """Test an eigensolver or a PCA on hard and random input. Exits with 1 if it fails."""
    from linalg_pca.cli import verdict
    from linalg_pca.comparison.child_process import IsolatedSolver, Program
    from linalg_pca.core.errors import InputError
    from linalg_pca.verify import solvers
    from linalg_pca.verify.tasks import FULL, PCA, TOP, Task
    from linalg_pca.verify.trial import ORDINARY

    if (solver is None) == (program is None):
        raise typer.BadParameter("Name one solver: MODULE:FUNCTION, or --exec PROGRAM.")
    if pca and (top or definite):
        raise typer.BadParameter("--top and --definite are for eigensolvers. Drop them, or --pca.")

    options: dict[str, Any] = {"examples": examples, "tol": tol, "families": family or None}
    options |= {"float32": float32, "values_only": values_only}
    task = Task(PCA if pca else TOP if top else FULL, values_only=values_only)
    judge: Any = solvers.pca_solver
    if not pca:
        judge = solvers.top_solver if top else solvers.solver
        options["sizes"] = {min(n, max_size) for n in solvers.SIZES} | {max_size}
        options["definite"] = definite
    child: Any
    if solver is None:
        child = nullcontext(Program(program or "", timeout, values_only))
    else:
        child = IsolatedSolver(solver, task, timeout)
    with child as solve:
        try:
            trial = judge(solve, **options)
        except ModuleNotFoundError as error:
            raise InputError(f"{error}, or pass --examples 0 for the gallery alone.") from error

    # If the chosen families are all extreme, they are what the user asked about.
    passed = trial.passed if trial.grades[ORDINARY] is None else bool(trial.grades[ORDINARY])
    if strict:
        passed = trial.passed and trial.relatively_accurate
    if json:
        show(verdict.as_json(trial, passed))
    else:
        with printing():
            verdict.print_trial(trial, passed, "table" if pca else "a")
    if not passed:
        raise typer.Exit(1)
