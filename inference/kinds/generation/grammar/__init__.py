"""From JSON schemas to the grammars that constrain decoding.

OpenVINO GenAI takes schemas itself, but breaks them without a word: it lets 1.9 pass for a number
from 0 to 1, forbids 0.5 for one from 0 up, and passes over keywords that it does not know.
"""
