"""A model behind an OpenAI-compatible endpoint. We run the model's tool calls ourselves."""
