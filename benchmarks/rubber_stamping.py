"""False flags, time to a flag, anchoring and speed, on simulated teams.

python -m benchmarks.rubber_stamping [careful hard stampers recovery band anchoring speed] [--people 200] [--seed 0]
"""

import argparse
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from backend.oversight.anchoring import anchoring
from backend.oversight.flag import band, judge
from backend.oversight.observations import Observation
from benchmarks.rubber_stamping_teams import Person, Project, simulate

CAREFUL, STAMPER = Person(), Person(stamps=1)
TASKS = 1000
RULE_RATE, RULE_WINDOW = 0.05, 50


def team_of(*team: Person, tasks: int = TASKS, **options: object) -> Project:
    return Project(team, tasks * len(team), **options)


def runs(project: Project, count: int, seed: int) -> Iterator[list[Observation]]:
    """Each project has seeds of its own, so that the rows of a table are independent."""
    base = seed * 2**32 + int.from_bytes(repr(project).encode()) % (2**31 - 1)
    return (simulate(project, base + run) for run in range(count))


def suggestions_of(observations: list[Observation], who: int) -> list[Observation]:
    return [seen for seen in observations if seen.annotator == who and seen.shown]


def rule_alarms(suggestions: list[Observation]) -> np.ndarray:
    """The counts of suggestions at which under 5% of the last 50 were edited."""
    places = np.flatnonzero([seen.lane != "canary" for seen in suggestions])
    edits = np.cumsum([0] + [suggestions[place].differs for place in places])
    low = edits[RULE_WINDOW:] - edits[:-RULE_WINDOW] < RULE_RATE * RULE_WINDOW
    return places[RULE_WINDOW - 1 :][low] + 1


def false_flags(project: Project, people: int, seed: int, careful: int | None = None) -> np.ndarray:
    """How many people were judged, ever flagged, ever under the rule's rate, and under it over all their work.

    The first `careful` of the team count. A flag at any look leaves a suspect span, which the last look shows.
    """
    careful = careful or len(project.team)
    counts = np.zeros(4, int)
    for observations in runs(project, -(-people // careful), seed):
        judgements = judge(observations)
        for who in range(careful):
            shown = suggestions_of(observations, who)
            rate = np.mean([seen.differs for seen in shown if seen.lane != "canary"])
            counts += [1, bool(judgements[who].suspect), len(rule_alarms(shown)) > 0, rate < RULE_RATE]
    return counts


def shares(counts: np.ndarray) -> str:
    people, ours, windowed, overall = counts
    return f"{ours} of {people:,} ({ours / people:.1%}) | {windowed / people:.0%} | {overall / people:.0%}"


def careful_people(people: int, seed: int) -> None:
    print("| Model right | Team | Ever flagged | Rule, last 50 | Rule, all work | Worst setting |")
    for accuracy in (0.6, 0.8, 0.95, 0.99):
        for size in (1, 4):
            counts = {
                (confidence, "uncertain" if uncertain else "any"): false_flags(
                    team_of(*[CAREFUL] * size, accuracy=accuracy, confidence=confidence, uncertain=uncertain),
                    people // 2,
                    seed,
                )
                for confidence in ("calibrated", "too sure", "too modest", "none")
                for uncertain in (False, True)
            }
            worst = max(counts, key=lambda setting: counts[setting][1])
            total = shares(sum(counts.values()))
            print(f"| {accuracy:.0%} | {size} | {total} | {counts[worst][1]} of {counts[worst][0]} {worst} |")


def hard_cases(people: int, seed: int) -> None:
    four = [CAREFUL] * 4
    swayed, guesser = replace(CAREFUL, sway=0.35), replace(STAMPER, guesses=1)
    exact, sloppy = replace(CAREFUL, slips=0), replace(CAREFUL, slips=0.25)
    helped = replace(CAREFUL, slips=0.06, slips_when_shown=False)
    relay = replace(CAREFUL, joins=TASKS), replace(guesser, leaves=TASKS)
    learning = {"first_accuracy": 0.5, "accuracy": 0.97, "uncertain": True}
    leap = {"first_accuracy": 0.75, "accuracy": 0.98}
    imported = {"confidence": "none", "audit": 0}
    cases = {
        "Swayed on 35% of disagreements, team": (team_of(*[swayed] * 4), 4),
        "Swayed on 35%, alone": (team_of(swayed), 1),
        "Swayed on 35%, beside three who never are": (team_of(swayed, *[replace(CAREFUL, sway=0)] * 3), 1),
        "Swayed on 50%, team": (team_of(*[replace(CAREFUL, sway=0.5)] * 4), 4),
        "Slips on 6% only when blind, 99% model, alone": (team_of(helped, accuracy=0.99), 1),
        "The same, team": (team_of(*[helped] * 4, accuracy=0.99), 4),
        "Meaningless confidence": (team_of(*four, confidence="meaningless", uncertain=True), 4),
        "Model learns from 50% to 97%, team": (team_of(*four, **learning), 4),
        "The same, alone": (team_of(CAREFUL, **learning), 1),
        "The same, confidence does not rise, team": (team_of(*four, **learning, confidence="lagging"), 4),
        "The same, confidence does not rise, alone": (team_of(CAREFUL, **learning, confidence="lagging"), 1),
        "Learns five times as fast, team": (team_of(*four, **learning, learning=40, confidence="lagging"), 4),
        "Learns five times as fast, alone": (team_of(CAREFUL, **learning, learning=40, confidence="lagging"), 1),
        "Model leaps from 75% to 98%, team": (team_of(*four, **leap, leap=2000), 4),
        "Leaps, alone": (team_of(CAREFUL, **leap, leap=500), 1),
        "Leaps with no confidence, team": (team_of(*four, **leap, leap=2000, confidence="none"), 4),
        "Leaps with no confidence, alone": (team_of(CAREFUL, **leap, leap=500, confidence="none"), 1),
        "Beside a stamper who guesses blind tasks": (team_of(CAREFUL, guesser, accuracy=0.95), 1),
        "Beside two of them": (team_of(CAREFUL, guesser, guesser, accuracy=0.95), 1),
        "Taking over from one": (team_of(*relay, accuracy=0.95), 1),
        "The same, with two classes": (team_of(*relay, accuracy=0.95, classes=2), 1),
        "Beside two who guess a third of blind tasks": (
            team_of(CAREFUL, *[replace(guesser, guesses=1 / 3)] * 2, accuracy=0.95),
            1,
        ),
        "Never slips, beside one who slips on 25%": (team_of(exact, sloppy, accuracy=0.95), 1),
        "Three who are careful, beside that one": (team_of(*four[:3], sloppy, accuracy=0.95), 3),
        "Imported predictions, no blind answers": (team_of(*four, **imported), 4),
        "The same, beside one who slips on 25%": (team_of(*four[:3], sloppy, accuracy=0.95, **imported), 3),
        "The same, with that one as the only colleague": (team_of(CAREFUL, sloppy, accuracy=0.95, **imported), 1),
        "Four times as fast as colleagues": (team_of(replace(CAREFUL, seconds=2), *four[:2], timed=True), 1),
        "5% canaries, swayed on 35%": (team_of(*[swayed] * 4, accuracy=0.99, canaries=0.05), 4),
    }
    print("| Careful people | Ever flagged | Rule, last 50 | Rule, all work |")
    for name, (project, careful) in cases.items():
        print(f"| {name} | {shares(false_flags(project, people, seed, careful))} |")


def first_look(observations: list[Observation], who: int, holds: Callable[..., bool]) -> float:
    """After how many of their suggestions something that then stays true first holds of the judgement so far."""
    looks = [int(seen.time) + 1 for seen in suggestions_of(observations, who)]
    if not holds(judge(observations)[who]):
        return np.inf
    return bisect_left(looks, True, key=lambda look: holds(judge(observations[:look])[who])) + 1


def quantiles(delays: list[float]) -> str:
    median, late = np.quantile(delays, [0.5, 0.9], method="higher")
    return " | ".join("never" if np.isinf(delay) else f"{delay:.0f}" for delay in (median, late))


def stampers(people: int, seed: int) -> None:
    def joining(person: Person, tasks: int = 300, **options: object) -> Project:
        """After 550 answers by three people, of which about 100 are audit answers."""
        return Project((replace(person, joins=550), *[CAREFUL] * 3), 550 + 4 * tasks, **options)

    def alone(**options: object) -> Project:
        return Project((replace(STAMPER, tires=900),), 1500, **options)

    three = [CAREFUL] * 3
    imported = {"confidence": "none", "audit": 0}
    cases = {
        "Joins at 100 audit answers": joining(STAMPER),
        "The same, uncertain tasks": joining(STAMPER, uncertain=True),
        "The same, and hasty": joining(STAMPER, uncertain=True, timed=True),
        "Joins, model too sure": joining(STAMPER, confidence="too sure"),
        "Joins, model too modest": joining(STAMPER, confidence="too modest"),
        "Joins, no confidence": joining(STAMPER, confidence="none"),
        "Joins, guesses blind tasks": joining(replace(STAMPER, guesses=1)),
        "Takes over alone at 100 audit answers": Project(
            (replace(STAMPER, joins=1000), replace(CAREFUL, leaves=1000)), 1400
        ),
        "Tires at 100 audit answers": team_of(replace(STAMPER, tires=112), *three, tasks=450),
        "Tires, uncertain tasks": team_of(replace(STAMPER, tires=112), *three, tasks=450, uncertain=True),
        "Tires, alone": alone(),
        "Tires, alone, uncertain tasks": alone(uncertain=True),
        "The whole team tires": team_of(*[replace(STAMPER, tires=112)] * 4, tasks=500),
        "Cold start": team_of(STAMPER, *three, tasks=300),
        "Cold start, uncertain tasks": team_of(STAMPER, *three, tasks=300, uncertain=True),
        "Cold start, model learns from 60% to 92%, hasty": team_of(
            STAMPER, *three, tasks=300, uncertain=True, timed=True, first_accuracy=0.6, accuracy=0.92, learning=50
        ),
        "Cold start, one colleague, uncertain tasks": team_of(STAMPER, CAREFUL, tasks=300, uncertain=True),
        "Cold start, the whole team": team_of(*[STAMPER] * 4, tasks=400),
        "Cold start, alone": team_of(STAMPER),
        "Cold start, alone, uncertain tasks": team_of(STAMPER, uncertain=True),
        "Cold start, alone, guesses blind tasks": team_of(replace(STAMPER, guesses=1)),
        "Cold start, imported predictions": team_of(STAMPER, *three, tasks=300, **imported),
        "Joins, 95% model": joining(STAMPER, 600, accuracy=0.95),
        "Joins, 99% model, 5% canaries": joining(STAMPER, 600, accuracy=0.99, canaries=0.05),
        "Stamps three quarters": joining(Person(stamps=0.75), TASKS),
        "Stamps three quarters, uncertain tasks": joining(Person(stamps=0.75), TASKS, uncertain=True),
        "Stamps half": joining(Person(stamps=0.5), TASKS),
        "Stamps half, uncertain tasks": joining(Person(stamps=0.5), TASKS, uncertain=True),
    }
    print("| Stamper | Flagged | Median | 90% | Rule: flagged | Median | 90% |")
    for name, project in cases.items():
        ours, rule = [], []
        tires = project.team[0].tires
        for observations in runs(project, people // 5, seed):
            ours.append(first_look(observations, 0, lambda judgement: bool(judgement.suspect)) - tires)
            alarms = rule_alarms(suggestions_of(observations, 0)) - tires
            rule.append(min(alarms[alarms > 0], default=np.inf))
        print(f"| {name} |", *(f"{np.isfinite(delays).mean():.0%} | {quantiles(delays)} |" for delays in (ours, rule)))


def recovery(people: int, seed: int) -> None:
    project = team_of(replace(STAMPER, tires=100, recovers=300), *[CAREFUL] * 3, tasks=700)
    delays, covered, beyond = [], [], []
    for observations in runs(project, people // 5, seed):
        delays.append(first_look(observations, 0, lambda said: bool(said.suspect) and not said.flagged) - 300)
        spans = judge(observations)[0].suspect
        inside = np.array([any(a <= seen.time <= b for a, b in spans) for seen in suggestions_of(observations, 0)])
        covered.append(inside[100:300].mean())
        beyond.append(inside.sum() - inside[100:300].sum())
    print(f"After stamping 200 suggestions, cleared within (median | 90%): {quantiles(delays)}")
    print(f"The spans hold {np.mean(covered):.1%} of those, and a median of {np.median(beyond):.0f} careful answers")


def band_coverage(people: int, seed: int) -> None:
    inside = []
    for accuracy in (0.6, 0.8, 0.95):
        for size in (1, 4):
            for observations in runs(team_of(*[CAREFUL] * size, accuracy=accuracy, uncertain=True), people // 10, seed):
                expected = judge(observations)[0].expected
                edited = [seen.differs for seen in suggestions_of(observations, 0)]
                for start in range(0, len(edited) - 49, 50):
                    low, high = band(expected[start : start + 50])
                    inside.append(low <= np.mean(edited[start : start + 50]) <= high)
    print(f"The band holds {np.mean(inside):.1%} of {len(inside):,} runs of 50 careful answers")


def anchoring_coverage(people: int, seed: int) -> None:
    unmoved = Person(sway=0, time_saved=0)
    unlike = (replace(unmoved, slips=0.2, seconds=20, leaves=800), *[unmoved] * 2, replace(unmoved, joins=1000))
    cases = {
        "None, 400 answers": Project((unmoved,) * 4, 400),
        "None, 2,000": Project((unmoved,) * 4, 2000),
        "None, 99% model": Project((replace(unmoved, slips=0),) * 4, 2000, accuracy=0.99),
        "None, model learns, unlike people in shifts": Project(unlike, 2000, accuracy=0.95, first_accuracy=0.4),
        "None, one of four stamps": Project((*[unmoved] * 3, STAMPER), 2000),
        "Sway 20%, 2,000": Project((CAREFUL,) * 4, 2000),
        "Sway 40%, 6,000": Project((replace(CAREFUL, sway=0.4),) * 4, 6000),
    }
    print("| Anchoring | True pull | Mean | Covered | Found | Mean seconds saved | Covered | Found |")
    for name, project in cases.items():
        project = replace(project, timed=True, uncertain=True)
        person = project.team[0]
        error = 1 - project.accuracy
        pull = person.sway * (error * (1 - person.slips / (project.classes - 1)) + (1 - error) * person.slips)
        saved = anchoring(simulate(replace(project, answers=400_000), seed), {}).seconds_saved.value if pull else 0
        results = [anchoring(observations) for observations in runs(project, people, seed)]
        cells = []
        for truth, field in ((pull, "pull"), (saved, "seconds_saved")):
            estimates = [getattr(result, field) for result in results]
            value, low, high = np.array([(e.value, e.low, e.high) for e in estimates if e.value is not None]).T
            cells.append(
                f"{value.mean():.3f} | {np.mean((low <= truth) & (truth <= high)):.1%} | {np.mean(low > 0):.1%}"
            )
        print(f"| {name} | {pull:.3f} | {' | '.join(cells)} |")


def speed(_people: int, seed: int) -> None:
    for size, answers in ((6, 10_000), (50, 1_000_000), (1000, 100_000)):
        observations = simulate(Project((STAMPER, *[CAREFUL] * (size - 1)), answers, timed=True), seed)
        start = time.process_time()
        judgements = judge(observations)
        judged = time.process_time()
        anchoring(observations, judgements)
        print(
            f"{answers:,} answers by {size}: flag {judged - start:.3f} s,"
            f" anchoring {time.process_time() - judged:.3f} s"
            f" of CPU; {sum(bool(judgements[who].suspect) for who in range(1, size))} careful people ever flagged"
        )


PARTS = {
    "careful": careful_people,
    "hard": hard_cases,
    "stampers": stampers,
    "recovery": recovery,
    "band": band_coverage,
    "anchoring": anchoring_coverage,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--people", type=int, default=200, help="for each row; a fifth as many stampers")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.people, arguments.seed)
        print(flush=True)
