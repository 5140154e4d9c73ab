"""What the dashboard's forms do. Each returns a sentence on what happened."""

from collections.abc import Callable

from werkzeug.datastructures import MultiDict

from agreement.wording import counted
from backend.choices import save_choices
from backend.desk import Desk
from backend.oversight.canaries import NOTICE
from backend.settings import Choices
from backend.store.guidelines import load_versions
from backend.workflow import guidelines, label_errors, old_rule, pilot
from backend.workflow.guideline_text import from_markdown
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


def publish(desk: Desk, form: Form) -> str:
    from ls_bridge.client import Client  # the SDK is large, and nothing else in the web process needs it

    text = form.get("text", "").replace("\r\n", "\n")
    instructions = text if text.lstrip().startswith("<") else from_markdown(text)
    # The lead has seen the text that they replace only if no other version has come since the page was made.
    if form.get("based_on", type=int) != len(load_versions(desk.engine, desk.project)):
        raise InputError("The guidelines have changed since that page was made. Copy your text, and load it again.")
    client = Client(desk.service.label_studio_url, desk.service.api_key)
    done = guidelines.publish(desk, client, instructions, add_examples="add_examples" in form, replace=True)
    if done.version is None:
        return "The guidelines are unchanged."
    return f"Published version {done.version}. Ask annotators to reload Label Studio."


def reopen(desk: Desk, form: Form) -> str:
    found = old_rule.reopen(desk, form.getlist("labels"))
    return " ".join(old_rule.section(found, is_reopened=True).paragraphs)


def recheck(desk: Desk, _form: Form) -> str:
    return f"Sent back {counted(label_errors.recheck(desk), 'task')}, each for someone who has not answered it."


ACTIONS: dict[str, Callable[[Desk, Form], str]] = {
    "choose": choose,
    "publish": publish,
    "reopen": reopen,
    "start-pilot": start_pilot,
    "stop-pilot": stop_pilot,
    "recheck": recheck,
}


def _whole(form: Form, name: str) -> int:
    number = form.get(name, type=int)
    if number is None:
        raise InputError(f"Give a whole number of {name}.")
    return number
