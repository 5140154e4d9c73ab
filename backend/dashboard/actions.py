"""What the dashboard's forms do. Each returns a sentence on what happened."""

from collections.abc import Callable

from werkzeug.datastructures import MultiDict

from backend.choices import Choices, save_choices
from backend.desk import Desk
from backend.oversight.canaries import NOTICE
from backend.workflow import pilot
from ls_bridge.errors import InputError

Form = MultiDict[str, str]


def choose(desk: Desk, form: Form) -> str:
    # A hidden "false" stands before each checkbox, so the last value is the one meant.
    typed = {name: form.getlist(name)[-1] for name in Choices.__struct_fields__ if name in form}
    if "canary_percent" in form:
        typed["canary_rate"] = f"{form['canary_percent'] or 0}%"
    save_choices(desk.engine, desk.project, typed)
    now = Desk.open(desk.engine, desk.service, desk.project.id).choices
    return NOTICE if "canary_rate" in typed and now.canary_rate else "Saved."


def start_pilot(desk: Desk, form: Form) -> str:
    annotators = _whole(form, "annotators")
    number, size = pilot.start_round(desk.mirror, _whole(form, "tasks"), annotators)
    return (
        f"Pilot round {number} has {size:,} tasks, which take about a minute to put in place. "
        f"Then ask {annotators} people to press Label All Tasks."
    )


def stop_pilot(desk: Desk, _form: Form) -> str:
    return pilot.stop_round(desk.mirror)


ACTIONS: dict[str, Callable[[Desk, Form], str]] = {
    "choose": choose,
    "start-pilot": start_pilot,
    "stop-pilot": stop_pilot,
}


def _whole(form: Form, name: str) -> int:
    number = form.get(name, type=int)
    if number is None:
        raise InputError(f"Give a whole number of {name}.")
    return number
