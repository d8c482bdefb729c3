"""Draws recall against speed, from the trials that tuning made."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from contest import CORES, Candidate
from vector_sets import QUERIES

TICKS = (0.8, 0.9, 0.95, 0.98, 0.99, 0.995)


def frontier(candidates: list[Candidate]) -> list[tuple[float, float]]:
    """The recalls and rates of the trials that no other beats in both."""
    kept: list[tuple[float, float]] = []
    for seconds, recall in sorted(trial for c in candidates for trial in c.trials.values()):
        if recall < 1 and (not kept or recall > kept[-1][0]):
            kept.append((recall, QUERIES / seconds))
    return [point for point in kept if point[0] > 0.6]


def draw(curves: dict[str, list[Candidate]], path: Path) -> None:
    figure = Figure((3.2 * len(curves), 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False, sharey=True)[0]
    for axes, (name, candidates) in zip(panels, curves.items(), strict=True):
        for family in dict.fromkeys(candidate.family for candidate in candidates):
            points = frontier([c for c in candidates if c.family == family])
            axes.plot([p[0] for p in points], [p[1] for p in points], ".-", label=family)
        axes.set(title=name, xscale="logit", yscale="log", xlim=(0.8, 0.996), xlabel="Recall@10")
        axes.set_xticks(TICKS, [str(tick) for tick in TICKS], fontsize=8)
        axes.set_xticks([], minor=True)
        axes.grid(which="both", alpha=0.3)
    panels[0].set_ylabel(f"Queries a second, {CORES} threads")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
