# A start for your own settings: for `uqp --config`, `params_file:=` and `--params-file`.
# docs/settings.md lists them all.
/**:
  ros__parameters:
    runtime:
      name: auto
    camera:
      model: ""  # the folder that `uqp fit camera` wrote
      threshold: 0.5
      class_thresholds:
        person: 0.5
    lidar:
      model: ""
      threshold: 0.5
    recorder:
      directory: ~/uq_recordings
      quota_gb: 20.0
