"""The one way in which a file is written."""

import os
import secrets
from pathlib import Path

from .arguments import require


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Put ``content`` in a file, whole or not at all. Text is written as UTF-8, with its line ends as given.

    The bytes go to a draft beside the file, which then takes its place, so a failed or interrupted write
    leaves the old file as it was. A symbolic link is followed, and an existing file keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    require(target.is_file() or not target.exists(), f"{path} is not a regular file")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
