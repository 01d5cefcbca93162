create temp table rejected_records as
select rejection_sample.*, path, coalesce(is_new, false) as is_new
from rejection_sample
left join paths using (file_sha256, day)
left join (select file_sha256, day, bool_or(is_new) filter (quarantined > 0) as is_new from all_files group by all)
    using (file_sha256, day)
order by is_new desc, day desc, path, file_sha256, position;

create temp table rejections_by_rule as
select rule, sum(rejected)::bigint as records
from (select distinct day, file_sha256, rule, rejected from rejection_sample)
group by rule
order by records desc, rule;
