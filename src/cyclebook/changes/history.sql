-- The runs of watched branches, in the order of their builds. Its variables are set in `levels.py`.
create temp view watched_summaries as
from run_summaries where branch is null or list_contains(getvariable('branches'), branch);

-- A build's place is its commit's time, or else where it was first seen. Running it again does not move it.
create temp table builds as
select build, coalesce(min(build_time), min(run_at)) as placed_at
from watched_summaries where build is not null group by all;

create temp table run_order as
with runs as (
    select device, tool, run_id, min(build) as build, min(build_time) as build_time, min(run_at) as run_at, min(day) as day
    from watched_summaries group by all
)
select device, tool, run_id, coalesce(builds.placed_at, build_time, run_at) as placed_at,
    row_number() over (order by coalesce(builds.placed_at, build_time, run_at), run_at, day, run_id, device, tool) as turn
from runs left join builds using (build);

create temp view history as
from watched_summaries left join run_order using (device, tool, run_id);

-- Each series' timed runs, numbered from 0.
create temp table points as
select series_id, run_id, day, run_at, placed_at, turn, median_s,
    row_number() over (partition by series_id order by turn, day) - 1 as run,
    count(*) over (partition by series_id) as runs
from history where median_s > 0;

create temp table judged as
select series_id, row_number() over (order by series_id) - 1 as series
from points where run = 0 and runs >= getvariable('least_runs');

-- A harness that repeats a call until its time is steady says nothing of how often a program makes it.
create temp macro calls_in_a_run(tool, samples) as if(list_contains(getvariable('adaptive_tools'), tool), 1, samples);
