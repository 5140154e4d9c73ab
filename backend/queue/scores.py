"""A score is a place in the queue. Label Studio serves the task with the lowest one first.

An open task's rows are never changed or deleted, because deleting one makes Submit fail for whoever has it open. A
task moves forward by getting one more row. The bands keep each new head from burying unfinished work.
"""

STEP = 1e-9

AHEAD = 0.1
"""Audit and half-answered tasks, first come first served: rising from here.

Pilot rounds lie below, and rechecks above. `ls_bridge.exposure` has their scores, since readers of exports need them.
"""
AHEAD_END = 0.2
HEAD = 0.5
"""Each new head goes before the last: falling from here."""
ON_DEMAND = 0.6
"""Rows that Label Studio asked for through /predict."""
RESERVE = 0.7
"""Work for when we are down or behind: rising from here."""
