"""A language model as one more labeller, behind any OpenAI-compatible endpoint."""
