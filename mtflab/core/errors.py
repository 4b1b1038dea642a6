"""Errors that carry a message fit for the user. Anything else that escapes is a bug."""

import errno
import re


class MtflabError(Exception):
    """The job failed. The message names the cause and, where there is one, the cure."""

    exit_status = 1


class InputError(MtflabError):
    """A file, option or setting cannot be used as given."""

    exit_status = 2


class DeviceError(MtflabError):
    """An instrument is missing, refused a command or stopped answering."""


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV and Python's threads say so only in words."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    words = "Insufficient memory|std::bad_alloc|can't start new thread"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error)))
