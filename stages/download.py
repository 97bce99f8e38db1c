"""Download a built-in dataset, or ingest a custom one, and write its manifest."""

import click

from cnnlab.compare.claims import load_claims
from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.study import load_study
from cnnlab.download.run import run_download
from cnnlab.pipeline.guard import guard_stage


@click.command(help=__doc__)
@click.argument("key", required=False)
@exit_on_user_error()
def main(key: str | None) -> None:
    with guard_stage("download", key) as (experiment, _):
        if key:  # report an invalid claim before training, not after it
            load_claims(load_study(key))
        run_download(experiment, click.echo)


if __name__ == "__main__":
    main()
