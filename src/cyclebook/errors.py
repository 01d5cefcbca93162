"""Faults that a user can mend. The command line prints each as one line, with no traceback."""


class CyclebookError(Exception):
    """Something in the user's input or set-up is wrong, and the message says what."""


class LogError(CyclebookError):
    """A file is no log that cyclebook can read."""


class SettingsError(CyclebookError):
    """A flag, a variable or a settings file holds a wrong value."""


class StorageError(CyclebookError):
    """The inbox or the store cannot be used."""


class ContractError(CyclebookError):
    """Rows break their table's contract, so none of them is stored."""
