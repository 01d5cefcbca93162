"""Private. TVM's tuners: Ansor, AutoTVM and MetaSchedule."""
