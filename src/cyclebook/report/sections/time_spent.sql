-- Each device and tool is taken over its own last days, so that an old log still has its place.
create temp table recent_kernels as
with windows as (
    select device, tool, max(day) as last_day from run_summaries group by all
)
select
    device, tool, kernel,
    min(family) as family,
    min(day) as first_day,
    max(day) as last_day,
    sum(total_s * (calls_in_a_run(tool, samples) / samples) order by day, run_id, series_id) as total_s,
    sum(samples)::bigint as launches,
    sum(failed)::bigint as failed,
    count(distinct series_id) as series,
    min(min_s) as min_s,
    max(max_s) as max_s,
    first(struct_pack(file_sha256, day, "position") order by day desc, total_s desc nulls last, run_id, series_id)
        as newest
from run_summaries
join windows using (device, tool)
where day > windows.last_day - getvariable('window_days')::integer
group by device, tool, kernel;

create temp table timed_sources as
with families as (
    select device, tool, family, sum(total_s order by kernel) as total_s from recent_kernels group by all
), leading_families as (
    select device, tool, list(struct_pack(family, total_s) order by total_s desc, family)[:getvariable('most_families')]
        as families
    from families
    where total_s > 0
    group by all
), totals as (
    select
        device, tool,
        min(first_day) as first_day,
        max(last_day) as last_day,
        coalesce(sum(total_s order by kernel), 0) as total_s,
        count(*) as kernels
    from recent_kernels
    group by all
)
select totals.*, coalesce(families, []) as families
from totals left join leading_families using (device, tool)
order by last_day desc, kernels desc, device, tool
limit getvariable('most_sources');

create temp table source_count as
select count(distinct (device, tool)) as sources from recent_kernels;

create temp table leading_kernels as
select
    kernels.* exclude (newest),
    100 * kernels.total_s / nullif(timed_sources.total_s, 0) as share,
    kernels.total_s / nullif(launches, 0) as mean_s,
    newest.file_sha256, newest.position, path
from recent_kernels as kernels
join timed_sources using (device, tool)
left join paths on paths.file_sha256 = newest.file_sha256 and paths.day = newest.day
qualify row_number() over (partition by device, tool order by kernels.total_s desc nulls last, kernel)
    <= getvariable('most_kernels') // (select greatest(count(*), 8) from timed_sources)
order by kernels.total_s desc nulls last, kernel;
