"""Write a digest of each stage's code and library versions, so that a change reruns the stage."""

import click

from cnnlab.core.errors import exit_on_user_error
from cnnlab.pipeline.stage_digests import write_stage_digests


@click.command(help=__doc__)
@exit_on_user_error()
def main() -> None:
    write_stage_digests()


if __name__ == "__main__":
    main()
