"""Predict on the test split, and write the metrics, tables and plots."""

import click

from cnnlab.core.errors import exit_on_user_error
from cnnlab.evaluate.run import run_evaluate
from cnnlab.pipeline.guard import guard_stage


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    with guard_stage("evaluate", key) as (experiment, _):
        run_evaluate(experiment, click.echo)


if __name__ == "__main__":
    main()
