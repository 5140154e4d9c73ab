"""False alarms and delay of the drift alert, on simulated teams whose lead looks after every task.

python benchmarks/drift_alerts.py [--runs 400]
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

from agreement.diagnostics.drift import Shared, comparisons, spells

CLASSES = 4
TASKS_EACH, CHANGE_AT = 600, 1 / 3


@dataclass(frozen=True)
class Team:
    """Person 0 is the one who may drift. What changes, changes a third of the way through."""

    size: int = 5
    error: float = 0.07
    spread: float = 0.0
    """People's error rates range from 1 - spread to 1 + spread times `error`."""
    harder: float = 1.0
    new_rules: bool = False
    drifts_to: float | None = None
    own_rule: bool = False
    """The drifter gives every task of one class to another."""
    same_shift: float = 0.0
    """The share of the drifter's tasks that go to person 1, beyond chance."""
    votes: int = 2


def simulate(team: Team, seed: int) -> tuple[list[Shared], int]:
    random = np.random.default_rng(seed)
    size = TASKS_EACH * team.size // team.votes
    change = int(size * CHANGE_AT)
    people = random.random((size, team.size)).argsort(axis=1)[:, : team.votes]
    people[(people == 0).any(axis=1) & (random.random(size) < team.same_shift), :2] = 0, 1
    is_late = (np.arange(size) >= change)[:, None]
    error = (team.error * np.linspace(1 - team.spread, 1 + team.spread, team.size))[people]
    error = error * random.gamma(2, 0.5, (size, 1)) * np.where(is_late, team.harder, 1)  # tasks differ
    is_drifting = is_late & (people == 0)
    if team.drifts_to:
        error = np.where(is_drifting, team.drifts_to, error)
    truth = random.integers(CLASSES, size=(size, 1))
    labels = (truth + (random.random(people.shape) < error) * random.integers(1, CLASSES, people.shape)) % CLASSES
    if team.own_rule:
        labels[is_drifting & (truth == 0)] = 1
    rules = (is_late[:, 0] & team.new_rules).tolist()
    rows = zip(people.tolist(), labels.tolist(), rules, strict=True)
    return [Shared(dict(zip(who, said, strict=True)), rule) for who, said, rule in rows], change


def measure(name: str, team: Team, runs: int) -> None:
    has_drifter = bool(team.drifts_to or team.own_rule)
    blamed, teams, delays = 0, 0, []
    for seed in range(runs):
        tasks, change = simulate(team, seed)
        found = spells(tasks, comparisons(tasks))
        true = [spell for spell in found if has_drifter and spell.annotator == 0 and spell.raised >= change]
        innocent = {spell.annotator for spell in found if spell not in true}
        blamed, teams = blamed + len(innocent), teams + bool(innocent)
        delays.append(sum(0 in task.answers for task in tasks[change : true[0].raised + 1]) if true else np.inf)
    line = f"{name}: wrongly named {blamed} of {runs * (team.size - has_drifter):,} people, in {teams} of {runs} teams"
    if has_drifter:
        middle, most = np.quantile(delays, [0.5, 0.9], method="higher")
        line += f"; found {np.isfinite(delays).mean():.0%}, half within {middle:.0f} tasks, 90% within {most:.0f}"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    steady, drifting = Team(), Team(drifts_to=0.35)
    measure("Nobody drifts, 3 people", replace(steady, size=3), runs)
    measure("Nobody drifts, 5 people", steady, runs)
    measure("Nobody drifts, 50 people", replace(steady, size=50), runs // 10)
    measure("Error rates from 5% to 9%", replace(steady, spread=2 / 7), runs)
    measure("Tasks get four times as hard", replace(steady, harder=4), runs)
    measure("New guidelines confuse everyone", replace(steady, harder=4, new_rules=True), runs)
    measure("One errs on 35%, 3 people", replace(drifting, size=3), runs)
    measure("One errs on 35%, 5 people", drifting, runs)
    measure("One errs on 35%, 50 people", replace(drifting, size=50), runs // 10)
    measure("One errs on 35%, mostly with one partner", replace(drifting, same_shift=0.6), runs)
    measure("One errs on 35%, three votes a task", replace(drifting, votes=3), runs)
    measure("One errs on 60%", replace(steady, drifts_to=0.6), runs)
    measure("One errs on 20%", replace(steady, drifts_to=0.2), runs)
    measure("One has a private rule for a class", replace(steady, own_rule=True), runs)


if __name__ == "__main__":
    main()
