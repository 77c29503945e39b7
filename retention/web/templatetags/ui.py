"""`{% load ui %}`: every shared component. docs/reference/components.md shows how to use each."""

from django.template import Library

from retention.web.components import chips, controls, display, figures, frames, times

register = Library()
for topic in (chips, controls, display, figures, frames, times):
    register.tags.update(topic.register.tags)
    register.filters.update(topic.register.filters)
