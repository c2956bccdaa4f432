"""Lets Ctrl-C reach a loop that runs without the GIL."""

cdef inline int spend(Py_ssize_t* effort, Py_ssize_t amount) except -1 nogil:
    """Counts work in rough arithmetic steps, and looks for an interrupt about every twentieth of a second."""
    effort[0] += amount
    if effort[0] > 50_000_000:
        effort[0] = 0
        with gil:
            __import__("synthmark.runtime.threads", fromlist=["stop_if_abandoned"]).stop_if_abandoned()
    return 0
