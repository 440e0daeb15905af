"""From JSON schemas to the grammars that constrain decoding.

OpenVINO GenAI accepts schemas itself, but silently gets them wrong: it allows 1.9 for a number
from 0 to 1, forbids 0.5 for a number from 0 up, and ignores keywords that it does not know.
"""
