"""Encoders, learners, uncertainty and the choice of what to label next."""
