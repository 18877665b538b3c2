"""How kernels are compiled. Importing this loads numba, which takes a few tenths of a second.

Kernels copy in loops: assigning one array to another adds over a second to each new install's wait.
"""

from importlib import import_module

from numba import njit

from ltrbench.startup import doing_without

with doing_without("scipy.linalg"):
    import_module("numba.np.arraymath")

compiled = njit(cache=True, nogil=True, error_model="numpy")
