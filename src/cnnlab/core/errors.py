"""Errors that the user can fix."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class UserError(Exception):
    """Its message names the file or key, the cause and the remedy."""


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """On a UserError or an OSError, exit with status 1 and a message instead of a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
            filename = error.filename2 or error.filename or "a file"
            sys.exit(
                f"Error: Not enough disk space to write {filename}: {error.strerror}. "
                "Free some space, and run the command again."
            )
        sys.exit(f"Error: {error}")
