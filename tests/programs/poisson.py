"""Solves with PETSc on two ranks. Arguments: rank 0's share of the rows, and an output file."""

import sys

import numpy as np
from petsc4py import PETSc

SIDE = 400
STEPS = 30


def assemble(share: float) -> PETSc.Mat:
    """The five-point stencil, on two ranks."""
    rows = SIDE * SIDE
    split = int(share * SIDE) * SIDE
    own = np.arange(split) if PETSc.COMM_WORLD.rank == 0 else np.arange(split, rows)
    columns = own[:, None] + [-SIDE, -1, 0, 1, SIDE]
    inside = (columns >= 0) & (columns < rows)
    values = np.broadcast_to([-1, -1, 4.01, -1, -1], columns.shape)[inside]
    starts = np.append(0, inside.sum(axis=1).cumsum())
    csr = (starts.astype(PETSc.IntType), columns[inside].astype(PETSc.IntType), values)
    return PETSc.Mat().createAIJ(((len(own), rows), (len(own), rows)), csr=csr)


def main() -> None:
    matrix = assemble(float(sys.argv[1]))
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("cg")
    solver.getPC().setType("sor")
    solver.setTolerances(rtol=1e-30, max_it=30)
    old, new = matrix.createVecs()
    old.setRandom()
    viewer = PETSc.Viewer().createASCII(sys.argv[2], "w") if sys.argv[2:] else None
    for step in range(STEPS):
        solver.solve(old, new)
        if viewer and step % 6 == 0:
            new.view(viewer)


main()
