"""Keeping annotators at work while the store is down, full or not answering."""

import threading
from http import HTTPStatus

from flask import Flask, g, request
from flask.typing import ResponseReturnValue

from backend.logs import Outage
from backend.store.database import STORE_FAULTS
from ls_bridge.exposure import VERSION

THREADS = 20
_KEPT_FREE = 4
_NEED_NO_STORE = ("health", "webhook")


def ride_out_outages(app: Flask) -> None:
    outage = Outage("The store", "Until it works, no new suggestions are made.")
    # Submit waits for /webhook, so requests that hang on the store must never take up every thread.
    places = threading.Semaphore(THREADS - _KEPT_FREE)

    def without_store() -> ResponseReturnValue:
        if request.endpoint == "setup":  # or else Label Studio would hide the suggestions that it already has
            return {"model_version": VERSION}
        return {"error": "labelproof's store is not available. Its log says why."}, HTTPStatus.SERVICE_UNAVAILABLE

    @app.before_request
    def take_place() -> ResponseReturnValue | None:
        if request.endpoint in _NEED_NO_STORE:
            return None
        g.has_place = places.acquire(blocking=False)
        return None if g.has_place else without_store()

    @app.teardown_request
    def leave_place(_error: BaseException | None) -> None:
        if g.pop("has_place", False):
            places.release()

    def answer_anyway(error: Exception) -> ResponseReturnValue:
        outage.failed(error)
        return without_store()

    for fault in STORE_FAULTS:
        app.register_error_handler(fault, answer_anyway)
