"""The model and request settings that alsike and its peers are both held to."""

FACTORS = 64
ALPHA = 10.0
REG = 10.0
PEER_ITERATIONS = 15

EXPLICIT_REG = 0.05
EXPLICIT_PEER_ITERATIONS = 10
LIBMF_ITERATIONS = 20

# Also set in load/scenario.lua, which has to work without Python.
RESULTS = 10
