"""The captions and figures of a report on regions, for the terminal and the panel alike."""

from agreement.report import region_advice
from agreement.report.records import DisputedTask, Figure, RegionReport
from agreement.wording import MEASURES, counted

SIMILARITIES = {
    "iou": "overlap (IoU)",
    "giou": "generalised overlap (GIoU)",
    "centroid": "closeness of centres",
    "keypoints": "closeness of keypoints",
    "custom": "similarity",
}


def parts(control: RegionReport) -> list[tuple[Figure, str]]:
    """Found, classed and placed, each with what it means."""
    if not control.regions:
        return []
    found = Figure("Found", control.found, percent=True), "of one person's regions were marked by the other too"
    classed = Figure("Classed", control.classed, percent=True), "of those got the same class"
    placed = Figure("Placed", control.placed), f"is their {region_advice.closeness(control)}; 1 is identical"
    return [found, *([classed] if control.labels else []), placed]


def figures(control: RegionReport) -> list[Figure]:
    if not control.regions:
        return []
    shown = [Figure(MEASURES["kalos_global"], control.estimates["kalos_global"])]
    if control.at_half_iou and (control.similarity, control.threshold) != ("iou", 0.5):
        shown.append(Figure("Alpha at IoU 0.5", control.at_half_iou.mean))
    if control.empty_items:
        shown.append(Figure("Alpha without empty tasks", control.without_empty.mean))
        shown.append(Figure("Pooled without empty tasks", control.without_empty.pooled))
    return shown


def matching(control: RegionReport) -> str:
    """When two regions count as one object, and where that rule comes from."""
    rule = f"Two regions can match when their {SIMILARITIES[control.similarity]} is at least {control.threshold:g}."
    if control.threshold_from == "setting":
        return f"{rule} You set this threshold."
    if control.threshold_from == "calibration":
        return f"{rule} This threshold is calibrated: below it, a match is more likely chance."
    return f"{rule} This is a default, since calibration failed: {control.calibration_failure}."


def dispute(task: DisputedTask) -> str:
    faults = [f"{task.missed:,} not matched by all"] if task.missed else []
    faults += [f"{task.misclassed:,} classed differently"] if task.misclassed else []
    return f"{counted(task.objects, 'object')}: {', '.join(faults)}"
