"""Record the state of the linked directories in data/, because DVC does not follow such links."""

import click

from cnnlab.core.errors import exit_on_user_error
from cnnlab.core.files import write_text
from cnnlab.core.paths import ARTIFACTS_DIRECTORY
from cnnlab.download.signatures import describe_all_linked_directories


@click.command(help=__doc__)
@exit_on_user_error()
def main() -> None:
    # With a heading, because DVC warns about an empty output.
    write_text(ARTIFACTS_DIRECTORY / "links", f"Links:\n{describe_all_linked_directories()}")


if __name__ == "__main__":
    main()
