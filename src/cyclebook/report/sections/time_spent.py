"""Where the time goes: for each device and tool, by family and by kernel."""

from cyclebook.report.charts import OTHER_COLOUR, SERIES_COLOURS
from cyclebook.report.queries import Queries, Row, Rows
from cyclebook.report.section import Section

WINDOW_DAYS = 7
MOST_SOURCES = 60
# Shared equally among the sources.
MOST_KERNELS = 800


def build(queries: Queries) -> Section:
    queries.run(
        "sections/time_spent.sql",
        window_days=WINDOW_DAYS,
        most_sources=MOST_SOURCES,
        most_kernels=MOST_KERNELS,
        most_families=len(SERIES_COLOURS),
    )
    sources = queries.all("timed_sources")
    kernels = queries.all("leading_kernels")
    panels = [_panel(source, kernels) for source in sources]
    total = queries.one("source_count")["sources"]
    return Section(
        "time_spent",
        "Time spent",
        view={"sources": Rows(panels, total), "window_days": WINDOW_DAYS},
        summary={"sources": sources, "sources_left_out": total - len(sources)},
    )


def _panel(source: Row, kernels: list[Row]) -> Row:
    own = [row for row in kernels if (row["device"], row["tool"]) == (source["device"], source["tool"])]
    shares = [
        {"name": row["family"], "share": 100 * row["total_s"] / source["total_s"], "colour": colour}
        for row, colour in zip(source["families"], SERIES_COLOURS, strict=False)
    ]
    rest = 100 - sum(entry["share"] for entry in shares)
    if shares and rest > 1e-6:
        shares.append({"name": "others", "share": rest, "colour": OTHER_COLOUR})
    return source | {"shares": shares, "rows": Rows(own, source["kernels"])}
