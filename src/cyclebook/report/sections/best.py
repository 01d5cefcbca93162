"""The fastest valid configuration of each workload that was run in more than one."""

from cyclebook.report.queries import Queries
from cyclebook.report.section import Section

MOST_WORKLOADS = 200


def build(queries: Queries) -> Section:
    queries.run("sections/best.sql")
    best = queries.first("listed_best", MOST_WORKLOADS)
    return Section("best", "Best configurations", view={"best": best}, summary={"workloads": best.total})
