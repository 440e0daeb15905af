"""One class for each form that an answer has, which knows how two such answers compare."""
