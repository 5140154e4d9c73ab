"""No task text reaches the log when things fail."""

import subprocess
import sys

FAILURES = """
import logging
from flask import Flask
from backend.logs import start_logging

start_logging()
log, text = logging.getLogger("backend.rounds"), "My account is " + str(4700 + 11)
log.warning("Project 1: %s", f"Label Studio answered 400: Invalid value.\\nGot: {text}")
log.warning("Project 2: %s", "a title\\x1b[2J\\nforged")
app = Flask("backend.web")

@app.get("/")
def route():
    try:
        {}[text]
    except KeyError as error:
        raise OSError(28, "No space left") from error

app.test_client().get("/")
"""


def test_a_failure_is_logged_by_its_place_and_type_and_quotes_no_task():
    log = subprocess.run([sys.executable, "-c", FAILURES], capture_output=True, text=True, check=True).stderr
    for private in ("4711", "\x1b", "\nforged"):
        assert private not in log
    for useful in ("Label Studio answered 400.", "in route", "KeyError", "No space left"):
        assert useful in log
