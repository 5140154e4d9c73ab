"""Pictures, and the pretrained models that look at them. Only `eyes` needs the `vision` extra."""
