"""The bundled models, which join the engine to the learners."""
