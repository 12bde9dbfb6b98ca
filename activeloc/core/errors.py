"""Errors that a user can cause, and so can mend."""

import difflib
from collections.abc import Iterable


class ActiveLocError(Exception):
    """Base class of every error that bad input causes."""


class ConfigError(ActiveLocError, ValueError):
    """An option or argument is unknown or out of range."""


class SceneError(ActiveLocError):
    """A scene cannot be read, or has nowhere to walk."""


class RecordingError(ActiveLocError):
    """A recording, or one of its frames, cannot be used."""


class PluginError(ActiveLocError):
    """A localizer or an agent cannot be found, or breaks its protocol."""


class StorageError(ActiveLocError):
    """A stored file cannot be read or written."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Words the complaint about `name`, pointing to the nearest known one."""
    names = sorted(known)
    # A nested option is compared by its last part too, so that `slack` finds `reward.slack`.
    spellings = {option.rpartition(".")[2]: option for option in names} | {n: n for n in names}
    nearest = difflib.get_close_matches(str(name), spellings, n=1, cutoff=0.5)
    hint = f"Did you mean {spellings[nearest[0]]!r}?" if nearest else f"Known: {', '.join(names)}."
    return f"Unknown {kind} {name!r}. {hint}"
