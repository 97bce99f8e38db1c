"""Decode, audit, split and resize the images, and fit the scaling on the training split."""

import click

from cnnlab.core.errors import exit_on_user_error
from cnnlab.pipeline.guard import guard_stage
from cnnlab.preprocess.run import run_preprocess


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    with guard_stage("preprocess", key) as (experiment, _):
        run_preprocess(experiment, click.echo)


if __name__ == "__main__":
    main()
