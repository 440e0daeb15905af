from django import template

from registry.sizes import format_size

register = template.Library()
register.filter("size", format_size)
