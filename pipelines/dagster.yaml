telemetry:
  enabled: false

# Steps report through Dagster's event log. Capturing their output as well would start two processes a run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

nux:
  enabled: false

# Makes the SQLite event log several times faster. With PostgreSQL it changes nothing.
instance_class:
  module: cyclebook.pipelines.instance
  class: Instance
