"""Bringing a project's snapshots up to date, for the commands that read them."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backend.desk import Desk


def bring_up_to_date(desk: "Desk", *parts: str) -> None:
    from rich.console import Console

    from active_learning.encoders import find_encoder
    from agreement.wording import ago
    from backend.workflow.refresh import left_to_the_worker, refresh_now, stale_parts
    from ls_bridge.errors import LabelproofError

    if not (stale := stale_parts(desk, parts)):
        return
    if made_at := left_to_the_worker(desk, stale):
        print(f"The model was last asked {ago(time.time() - made_at)}. The backend will ask again.", file=sys.stderr)
        return
    with Console(stderr=True).status("Asking the model"):
        # The backend may have been given its encoder in an environment that this shell lacks.
        source = find_encoder(desk.stored.state.encoder or desk.service.encoder)
        if source.problem:
            raise LabelproofError(
                f"The project's encoder, {desk.stored.state.encoder or desk.service.encoder}, can't be found. "
                "Run this command as the user, and in the folder, that `labelproof serve` runs with."
            )
        refresh_now(desk, source.load(), source.key, parts)
