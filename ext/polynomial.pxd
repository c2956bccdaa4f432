# Durbin-Levinson steps between the a of 1 - sum a[i] B^(i+1) and its partial autocorrelations.

cdef inline void step_up(double* a, Py_ssize_t k, double partial) noexcept nogil:
    """Extends the coefficients of order k by one partial autocorrelation."""
    cdef Py_ssize_t i
    cdef double low, high
    for i in range((k + 1) // 2):
        low, high = a[i], a[k - 1 - i]
        a[i] = low - partial * high
        a[k - 1 - i] = high - partial * low
    a[k] = partial


cdef inline bint to_partials(double* a, Py_ssize_t order) noexcept nogil:
    """In place. False where a root lies on or inside the unit circle."""
    cdef Py_ssize_t i, k
    cdef double low, high, partial
    for k in range(order - 1, -1, -1):
        partial = a[k]
        if not -1 < partial < 1:
            return False
        for i in range((k + 1) // 2):
            low, high = a[i], a[k - 1 - i]
            a[i] = (low + partial * high) / (1 - partial * partial)
            a[k - 1 - i] = (high + partial * low) / (1 - partial * partial)
    return True
