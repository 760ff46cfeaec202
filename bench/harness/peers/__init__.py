"""The other side of each comparison.

Each module is a program with positional arguments, run in a process of its own. Those that finish print one JSON
object. They use every core that they are allowed to run on.
"""
