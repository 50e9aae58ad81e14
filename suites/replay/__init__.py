"""A real model's recorded replies, said again by the scripted model."""
