"""Validate the augmentation policy, and draw a preview."""

import click

from cnnlab.augment.run import run_augment
from cnnlab.core.errors import exit_on_user_error
from cnnlab.pipeline.guard import guard_stage


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    with guard_stage("augment", key) as (experiment, _):
        run_augment(experiment, click.echo)


if __name__ == "__main__":
    main()
