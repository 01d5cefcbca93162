"""Jobs, checks, the schedule and the sensor, run in this process."""

from datetime import date

import dagster as dg
import pytest
from farm import dispatches, trials

from cyclebook.building import measurements
from cyclebook.errors import ContractError
from cyclebook.pipelines.assembly import build_definitions
from cyclebook.pipelines.night import ranges
from cyclebook.pipelines.sensors import publish_after_rebuild
from cyclebook.settings import Settings


@pytest.fixture
def definitions(farm):
    return build_definitions(
        Settings(inbox=str(farm.inbox), store=farm.location, hour=4, time_zone="Europe/Paris")
    )


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def rebuild(definitions, first, last, **options):
    tags = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    return definitions.resolve_job_def("rebuild_days").execute_in_process(tags=tags, **options)


def verdicts(result):
    return {
        f"{one.asset_key.path[0]}.{one.check_name}": one.passed
        for one in result.get_asset_check_evaluations()
    }


def test_the_schedule_follows_the_settings(definitions):
    dg.Definitions.validate_loadable(definitions)
    schedule = definitions.resolve_schedule_def("every_night")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 4 * * *", "Europe/Paris")
    assert schedule.default_status is dg.DefaultScheduleStatus.RUNNING


def test_a_night_takes_late_arrivals_and_missed_nights_and_publishes_once(farm, definitions, instance):
    farm.put("2019-04-01/a.csv", dispatches(900))
    farm.put("2025-03-01/a.csv", dispatches(800))
    farm.put("2025-03-02/a.csv", dispatches(700))
    assert definitions.resolve_job_def("nightly").execute_in_process(instance=instance).success
    jobs = [run.job_name for run in reversed(instance.get_runs())]
    assert jobs == ["nightly", "collect", "rebuild_days", "rebuild_days", "fit_and_publish"]
    assert instance.get_materialized_partitions(dg.AssetKey("features")) == {
        "2019-04-01",
        "2025-03-01",
        "2025-03-02",
    }
    assert isinstance(publish_after_rebuild(dg.build_sensor_context(instance)), dg.SkipReason)

    rebuild(definitions, "2019-04-01", "2019-04-01", instance=instance)
    assert isinstance(publish_after_rebuild(dg.build_sensor_context(instance)), dg.RunRequest)


def test_empty_days_and_rejects_warn_but_do_not_block(farm, definitions):
    farm.put("2025-03-01/tune.json", trials(0.05, 2e-5))
    farm.collect()
    result = rebuild(definitions, "2025-03-01", "2025-03-02")
    assert verdicts(result) == {
        "parsed_records.days_have_data": False,
        "parsed_records.files_are_whole": True,
        "measurements.table_contract": True,
        "measurements.record_rules": False,
        "measurements.usual_reject_share": False,
        "features.table_contract": True,
    }
    days = {
        event.partition: event.metadata for event in result.asset_materializations_for_node("measurements")
    }
    assert days["2025-03-01"]["quarantined/impossible_time"].value == 1
    assert days["2025-03-02"]["quarantined"].value == 0


def test_a_share_of_rejects_that_is_usual_does_not_warn(farm, definitions):
    for day in (1, 2):
        farm.put(f"2025-03-0{day}/tune.json", trials(0.05, 2e-5))
    farm.build()
    assert verdicts(rebuild(definitions, "2025-03-02", "2025-03-02"))["measurements.usual_reject_share"]


def test_a_broken_contract_stores_nothing_and_blocks_what_follows(farm, definitions, monkeypatch):
    farm.put("2025-03-01/a.csv", dispatches(900))
    farm.build()
    before = farm.tables()
    monkeypatch.setattr(measurements, "attribute", lambda rows, *_: (rows, []))
    result = rebuild(definitions, "2025-03-01", "2025-03-01", raise_on_error=False)
    assert verdicts(result)["measurements.table_contract"] is False
    assert [event.asset_key.path for event in result.get_asset_materialization_events()] == [
        ["parsed_records"]
    ]
    assert farm.tables() == before
    assert farm.stale() == ["2025-03-01"]
    with pytest.raises(ContractError, match="device is never null"):
        rebuild(definitions, "2025-03-01", "2025-03-01")


def test_ranges_cross_only_short_gaps_of_empty_days():
    days = [date(2025, 1, 1), date(2025, 1, 4), date(2025, 1, 7), date(2025, 6, 1)]
    found = list(ranges(days, occupied={*days, date(2025, 1, 5)}))
    assert found == [(days[0], days[1]), (days[2], days[2]), (days[3], days[3])]
