"""Solve a linear system in every lane."""

from ruppert_workers.compiler.cpu.memory import Rows
from ruppert_workers.compiler.lanes import Lanes, fma, select


def eliminate(matrix: Rows, result: Rows, n: Lanes, m: Lanes) -> None:
    """Gaussian elimination in place, for an n by n matrix and an n by m right side.

    Lanes pivot differently, so rows are swapped by selection.
    """
    code = n.code
    loop = code.loop

    def subtract(rows: Rows, columns: Lanes, i: Lanes, k: Lanes, times: Lanes) -> None:
        with loop(k if rows is matrix else 0, columns) as j:
            at = i * columns + j
            rows.write(at, fma(-times, rows.read(k * columns + j), rows.read(at)))

    with loop(0, n) as k:
        with loop(k + 1, n) as i:
            larger = abs(matrix.read(i * n + k)) > abs(matrix.read(k * n + k))
            for rows, columns in ((matrix, n), (result, m)):
                with code.when(larger.any()), loop(0, columns) as j:
                    upper, lower = rows.read(k * columns + j), rows.read(i * columns + j)
                    rows.write(k * columns + j, select(larger, lower, upper))
                    rows.write(i * columns + j, select(larger, upper, lower))
        with loop(k + 1, n) as i:
            times = matrix.read(i * n + k) / matrix.read(k * n + k)
            subtract(matrix, n, i, k, times)
            subtract(result, m, i, k, times)
    with loop(0, n) as back:
        k = n - 1 - back
        with loop(0, m) as j:
            result.write(k * m + j, result.read(k * m + j) / matrix.read(k * n + k))
        with loop(0, k) as i:
            subtract(result, m, i, k, matrix.read(i * n + k))
