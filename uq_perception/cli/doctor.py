import json
from dataclasses import asdict

import typer

from uq_perception.cli import options
from uq_perception.core.tasks import ALL_TASKS, parse_tasks


def doctor(
    as_json: options.Json = False,
    only: options.Only = ALL_TASKS,
    image_size: options.ImageSize = None,
    config: options.Config = None,
    runtime: options.Runtime = None,
) -> None:
    """Check the GPU, the runtimes, the models, ROS and DDS, and say how to fix each problem."""
    settings = options.load_settings(config, runtime, image_size=image_size)
    tasks = parse_tasks(only)
    from uq_perception.jobs.doctor import examine

    findings = list(examine(settings, tasks))
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=1))
    else:
        for finding in findings:
            print(f"{finding.level:8}{finding.subject}: {finding.text}")
            if finding.fix:
                print(f"{'':8}fix: {finding.fix}")
    raise typer.Exit(any(finding.level == "error" for finding in findings))
