"""Recognisers turn faces into signatures. docs/model-card.md describes them."""
