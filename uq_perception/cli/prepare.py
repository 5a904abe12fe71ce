from uq_perception.cli import options
from uq_perception.core.tasks import ALL_TASKS, parse_tasks


def prepare(
    only: options.Only = ALL_TASKS,
    config: options.Config = None,
    runtime: options.Runtime = None,
) -> None:
    """Download the models and choose their runtimes, so that a launch needs no network."""
    from uq_perception.pipelines.scene import Scene

    scene = Scene(options.load_settings(config, runtime), parse_tasks(only))
    print(f"Ready: {', '.join(scene.pipelines)}")
