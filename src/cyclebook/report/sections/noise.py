"""Kernels whose time varies so much from run to run that a small change cannot be seen."""

from cyclebook.report.histories import history
from cyclebook.report.queries import Queries, Rows
from cyclebook.report.section import Section

NOISY_PCT = 5
RECENT_RUNS = 30
MOST_KERNELS = 100
MOST_CHARTS = 3


def build(queries: Queries) -> Section:
    queries.run("sections/noise.sql", noisy_pct=NOISY_PCT, recent_runs=RECENT_RUNS, most_charts=MOST_CHARTS)
    totals = queries.one("noise_totals")
    kernels = queries.first("noisy_kernels", MOST_KERNELS)
    all_runs = queries.all("noisy_histories")
    plotted = [
        row | {"figure": history(runs), "runs": Rows(runs, runs[0]["runs"])}
        for row in kernels.shown[:MOST_CHARTS]
        if (runs := [run for run in all_runs if run["series_id"] == row["series_id"]])
    ]
    return Section(
        "noise",
        "Too noisy",
        view=totals | {"kernels": kernels, "charts": plotted, "limit": NOISY_PCT, "runs": RECENT_RUNS},
        summary=totals | {"noisy_kernels": kernels.total},
        has_charts=bool(plotted),
    )
