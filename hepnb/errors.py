"""Errors that are the user's to mend, and are shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, column or parameter cannot be used. The message says which, and why."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this instead of a traceback, which would bury the message.
        return [f"InputError: {self}"]


class BuildError(RuntimeError):
    """A notebook failed, or the renderer warned."""


class ExportError(RuntimeError):
    """An exported model does not give the scores of the model itself."""


def unknown_name(kind: str, name: object, known: Iterable[object], where: str = "") -> InputError:
    """An error for a name that does not exist, offering the nearest ones that do."""
    names = {str(candidate).casefold(): str(candidate) for candidate in known}
    nearest = get_close_matches(str(name).casefold(), names, n=3)
    offered = [repr(names[key]) for key in nearest or list(names)[:20]]
    if not nearest and len(names) > 20:
        offered.append(f"and {len(names) - 20} more")
    hint = f"{'Nearest' if nearest else 'Available'}: {', '.join(offered) or 'none'}."
    return InputError(f"No {kind} {name!r}{f' in {where}' if where else ''}. {hint}")
