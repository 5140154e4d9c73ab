"""The rules and the LLM labeller that the settings describe."""

import os
from collections.abc import Sequence
from pathlib import Path

from active_learning.llm.endpoint import Endpoint
from active_learning.llm.labeller import Labeller
from active_learning.llm.prompt import Prompt
from active_learning.rules.voting import Voting
from agreement.files import grid
from backend.settings import LLM_KEY_VARIABLE, ProjectSettings, Settings
from backend.weak.llm_cache import LlmCache
from ls_bridge.config import Choice
from ls_bridge.errors import InputError
from ls_bridge.markup import visible_text
from ls_bridge.records import Project

_LONGEST_GUIDELINES = 100_000


def start_rules(own: ProjectSettings, choices: Sequence[Choice], *, any_label: bool = False) -> Voting | None:
    """None if no rules are set."""
    if not (own.rules or own.rules_file):
        return None
    file = Path(own.rules_file).expanduser() if own.rules_file else None
    return Voting(own.rules, file, choices, any_label=any_label)


def start_labeller(
    settings: Settings, own: ProjectSettings, choices: Sequence[Choice], project: Project | None
) -> tuple[Labeller, LlmCache] | None:
    """None if it is off. The cap holds for all that a project has ever sent; without one, for this labeller."""
    if not (settings.llm_url and own.llm_model):
        return None
    prompt = Prompt(own.llm_model, choices, _guidelines(own.llm_guidelines, project))
    endpoint = Endpoint(settings.llm_url, os.environ.get(LLM_KEY_VARIABLE, ""), settings.llm_timeout)
    cache = LlmCache(settings.folder, own.llm_max_requests, project.uid if project else None)
    return Labeller(endpoint, prompt, cache, at_once=settings.llm_at_once), cache


def _guidelines(file: str, project: Project | None) -> str:
    text = visible_text(project.expert_instruction or "") if project else ""
    if file:
        try:
            text = grid.decode(grid.read_bytes(Path(file).expanduser()))
        except InputError as error:
            raise InputError(f"`llm_guidelines` must name a file of plain text. {file[:200]!r}: {error}") from error
    if len(text) > _LONGEST_GUIDELINES:
        raise InputError(
            f"The guidelines go with every request. Name a file of under {_LONGEST_GUIDELINES:,} characters "
            "as `llm_guidelines`."
        )
    return "\n".join(text.splitlines())
