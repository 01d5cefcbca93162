-- One row for each timed series: its time since its speed last changed, traced to its latest run.
create temp table series_levels as
with last_steps as (
    select series_id, max(run) as since from series_steps where status = 'confirmed' group by all
), runs as (
    select summary.* exclude (environment, tags), points.run, points.runs, since,
        arg_max_null(build, points.run) over (partition by series_id) as latest_build
    from history as summary
    join points using (series_id, run_id)
    left join last_steps using (series_id)
), latest as (
    from runs where run = runs - 1
), levels as (
    select series_id, median(median_s) as level_s, median(median_cycles) as level_cycles, count(*) as runs_used,
        min(turn) filter (run = since) as changed_at, min(run_id) filter (run = since) as changed_in
    from runs
    -- With too little history to show a change, only the latest build is safe.
    where if(series_id in (select series_id from judged), run >= coalesce(since, 0), build is not distinct from latest_build)
    group by all
), series as (
    select series_id, device, tool, family, kernel, workload, config, params, day as last_day, run_id, run_at, turn, build,
        file_sha256, position, median_s as latest_s, levels.* exclude (series_id)
    from latest join levels using (series_id)
), changed_kernels as (
    -- A kernel has changed when half of its watched series did so in one run.
    select device, tool, kernel, max(changed_at) as kernel_changed_at
    from (
        select device, tool, kernel, changed_in, min(changed_at) as changed_at,
            count(*) / sum(count(*)) over (partition by device, tool, kernel) as share
        from series semi join judged using (series_id)
        group by device, tool, kernel, changed_in
    )
    where changed_in is not null and share >= 0.5
    group by all
), failures as (
    select series_id, max(turn) as failed_at from history where records = 0 group by all
)
select series.* exclude (changed_at, changed_in, turn),
    coalesce(turn < kernel_changed_at, false) as is_outdated,
    coalesce(failed_at > turn, false) as is_failing,
    detectable, is_muted
from series
left join changed_kernels using (device, tool, kernel)
left join failures using (series_id)
left join verdicts using (series_id);
