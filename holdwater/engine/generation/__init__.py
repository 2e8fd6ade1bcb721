"""Text generation: vLLM, batched transformers, a server or a user's own object, behind one interface."""

from holdwater.engine.generation.plan import GeneratorPlan, plan_generator
from holdwater.engine.generation.protocol import Engine, Generator, Message, Reply, Request
from holdwater.engine.generation.settings import EngineSettings

__all__ = ["Engine", "EngineSettings", "Generator", "GeneratorPlan", "Message", "Reply", "Request", "plan_generator"]
