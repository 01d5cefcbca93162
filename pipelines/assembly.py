"""Puts assets, resources, jobs and automation together for one set of settings."""

import dagster as dg

from cyclebook.assets.collect import raw_logs
from cyclebook.assets.featurise import features_asset
from cyclebook.assets.fit import cost_models
from cyclebook.assets.parse import parsed_records_asset
from cyclebook.assets.publish import data_docs, report
from cyclebook.assets.validate import measurements_asset
from cyclebook.assets.watch import changes
from cyclebook.changes.alerts import Webhook
from cyclebook.pipelines.jobs import COLLECT, PUBLISH, REBUILD
from cyclebook.pipelines.schedules import nightly_job, nightly_schedule
from cyclebook.pipelines.sensors import alert_on_failed_night, publish_after_rebuild
from cyclebook.planning.days import FIRST_DAY
from cyclebook.resources import ComputeResource, InboxResource, StoreResource
from cyclebook.settings import Settings


def build_definitions(settings: Settings) -> dg.Definitions:
    # end_offset=1 makes today a partition, so that this morning's logs need not wait for tomorrow.
    days = dg.DailyPartitionsDefinition(str(FIRST_DAY), timezone=settings.time_zone, end_offset=1)
    daily = [parsed_records_asset(days), measurements_asset(days), features_asset(days)]
    nightly = nightly_job(lambda: definitions)
    definitions = dg.Definitions(
        assets=[raw_logs, *daily, changes, cost_models, data_docs, report],
        jobs=[COLLECT, REBUILD, PUBLISH, nightly],
        schedules=[nightly_schedule(nightly, settings)],
        sensors=[publish_after_rebuild, alert_on_failed_night(nightly)],
        resources={
            "inbox": InboxResource(location=settings.inbox),
            "store": StoreResource(
                location=settings.store,
                time_zone=settings.time_zone,
                devices=str(settings.devices) if settings.devices else None,
                report_url=settings.report_url,
                smallest_effect=settings.smallest_effect,
                parse_timeout_s=settings.parse_timeout_s,
                reject_share=settings.reject_share,
            ),
            "compute": ComputeResource(scheduler=settings.scheduler, workers=settings.workers),
            "webhook": Webhook(settings.webhook_url.get_secret_value() if settings.webhook_url else None),
        },
        # A process for each step would cost seconds of imports. Work is spread by the compute resource.
        executor=dg.in_process_executor,
    )
    return definitions
