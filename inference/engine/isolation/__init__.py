"""Runs graphs in model processes, so that a crash, a hang or a lack of memory ends only those."""
