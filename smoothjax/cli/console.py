"""What the commands share: a progress bar, their arguments as text, and their output."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """A ``progress(done, total, label)`` callback that draws on standard error, if that is a terminal."""
    from rich import console, progress

    terminal = console.Console(stderr=True)
    label = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), label
    hidden = not terminal.is_terminal
    with progress.Progress(*columns, console=terminal, transient=True, disable=hidden) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda done, total, label: bar.update(task, completed=done, total=total, description=label)


def check_output(path: Path | None, *inputs: Path) -> None:
    """Refuse, before any work, an output path that cannot be written or would replace an input."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give a file name")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of this command; write to another file")


def write_output(path: Path | None, text: str) -> None:
    """Write to standard output, to a device or pipe such as /dev/stdout, or else to a file in one step."""
    from ..core.files import write_atomically

    if path is None:
        print(text, end="")
    elif path.exists() and (not path.is_file() or path.parent in _DESCRIPTOR_FOLDERS):
        with path.open("ab") as stream:
            stream.write(text.encode())
    else:
        write_atomically(path, text)


def typed_text(argument: str) -> str:
    """An argument with its accents, which reach Python as raw bytes under an ASCII locale."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")
