"""The template tags and filters behind `{% load ui %}`, by topic."""
