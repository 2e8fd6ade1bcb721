from holdwater.engine.generation.plan import AdaptedGenerator

__all__ = ["AdaptedGenerator"]
