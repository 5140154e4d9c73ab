"""How a log record is written. Logs travel to places where tasks may not, so nothing that could quote one is kept."""

import logging
import re
import traceback
from typing import Any

# Label Studio quotes the value that it refused or failed on.
_QUOTING_REPLY = re.compile(r"(Label Studio answered (?:400|5\d\d)): .*", re.DOTALL)
_NEVER_QUOTING = (OSError, MemoryError, ImportError)


class DiscreetFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        line = _QUOTING_REPLY.sub(r"\1. `labelproof status` has its words.", super().formatMessage(record))
        return "".join(character if character.isprintable() else " " for character in line)

    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Where each exception of the chain arose, the first first, and of which type it is."""
        error, chain = ei[1], []
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\n".join(
            "".join(traceback.format_tb(error.__traceback__))
            + type(error).__name__
            + (f": {error}" if isinstance(error, _NEVER_QUOTING) else "")
            for error in reversed(chain)
        )
