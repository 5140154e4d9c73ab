"""Logging for the backend's processes. Libraries speak only of trouble, since their chatter can hold task text."""

import logging


def start_logging(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("backend").setLevel(level)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
