"""Settles the NLI model before any weights load, so that a mistake costs seconds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from holdwater.engine.entailment.protocol import PairModel, UserEntailment
from holdwater.engine.entailment.settings import NLI, NliSettings, entailment_label
from holdwater.engine.entailment.tokens import export_tokenizer
from holdwater.engine.model_files import ModelFiles, ModelStore
from holdwater.engine.user_models import is_named


@dataclass(frozen=True)
class NliPlan:
    """Picklable, so that every worker loads the same model."""

    identity: dict[str, str | None]
    encode: Callable[[list[str]], Any]
    """Encodes a shard's distinct steps for the model. It is all that a process needs to prepare shards."""
    load: Callable[[], PairModel]


def plan_nli(settings: NliSettings, store: ModelStore) -> NliPlan:
    if not is_named(settings.nli):
        return NliPlan(NLI.identify(settings.nli), list, lambda: UserEntailment(NLI.build(settings.nli)))
    files = store.find(settings.nli, NLI.option)
    entailment_label(files.config(), files.name)
    tokenizer = export_tokenizer(files, settings.trust_remote_code)
    return NliPlan(files.identity, tokenizer, lambda: _load(files, settings))


def _load(files: ModelFiles, settings: NliSettings) -> PairModel:
    from holdwater.engine.entailment.loading import load_nli  # imports torch, which planning does without

    return load_nli(files, settings)
