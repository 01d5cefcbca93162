select count(distinct series_id) as series, min(error) as example
from features
where error is not null
