"""The compiled kernels of featimp. Each included file has one job."""

include "memory.pyx"
include "tree.pyx"
include "forest.pyx"
include "predict.pyx"
