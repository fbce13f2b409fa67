"""Random scaling, by Lee, Liao, Seo and Shin (2022)."""

from ruppert.ir.elementwise import MAXIMUM
from ruppert.ir.node import Node
from ruppert.lowering.intervals.path import Path, Region, Scatter


def random_scaling(path: Path) -> Region:
    """V = sum_s (S_s - s mean)(S_s - s mean)' / n^2, where S_s sums the first s kept iterates."""
    scatter, count = Scatter(path, ()), MAXIMUM(path.kept, 0)
    slope, residuals = scatter.after(count, path.next_total, _sum_of_squares(count - 1))
    path.move(scatter.slope, slope)
    path.move(scatter.residuals, residuals)
    total = scatter.about_mean(scatter.slope, scatter.residuals, _sum_of_squares(path.kept))
    return path.region(total / (path.kept * path.kept), "random_scaling")


def _sum_of_squares(n: Node) -> Node:
    return n * (n + 1) * (2 * n + 1) / 6
