"""PoR around FFTW plans that the caller owns, and linear resampling."""

cimport numpy as cnp
from libc.math cimport NAN, fabs, frexp, isfinite, ldexp

import numpy as np

cnp.import_array()

cdef extern from *:
    """
    #define SM_BODY "spectrum_sums.h"
    #include "simd.h"
    #define load_shifted(...) SM_CALL(load_shifted, __VA_ARGS__)
    #define add_bins(...) SM_CALL(add_bins, __VA_ARGS__)
    """
    double load_shifted(const double* x, Py_ssize_t n, double scale, double* out) nogil
    void add_bins(const double* a, const double* b, Py_ssize_t n, double weight, double* sums) nogil


cdef inline bint in_safe_range(double energy, double first) noexcept nogil:
    """Whether fourth powers of the spectrum can neither overflow nor vanish."""
    return 1e-100 < energy < 1e100 and fabs(first) < 1e50


cdef double common_scale(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """The power of two that brings both series near one. NaN if either is not finite."""
    cdef double largest = 0
    cdef int exponent
    cdef Py_ssize_t t
    for t in range(n):
        if not (isfinite(a[t]) and isfinite(b[t])):
            return NAN
        largest = max(largest, fabs(a[t]), fabs(b[t]))
    frexp(largest, &exponent)
    return ldexp(1, min(-exponent, 1000))


cdef double load_pair(const double* a, const double* b, Py_ssize_t n, double* to_a, double* to_b) noexcept nogil:
    """Copies both series less their first values, which keeps offsets out of the transform. Returns the scale."""
    if in_safe_range(load_shifted(a, n, 1, to_a), a[0]) and in_safe_range(load_shifted(b, n, 1, to_b), b[0]):
        return 1
    cdef double scale = common_scale(a, b, n)
    load_shifted(a, n, scale, to_a)
    load_shifted(b, n, scale, to_b)
    return scale


cdef inline double ratio(double power, double miss, double level_a, double level_b, bint center) noexcept nogil:
    """Eq. 5, from the sums over all bins but the first, and the two first bins."""
    if not center:
        power += level_a * level_a
        miss += (fabs(level_a) - fabs(level_b)) ** 2
    return 1 if miss <= 0 else power / (power + miss)


cdef double score(const double* a, const double* b, Py_ssize_t n, double shift_a, double shift_b, bint center) noexcept nogil:
    """PoR from two half spectra, of series from which the shifts were taken."""
    cdef double[2] sums = [0, 0]
    add_bins(a + 2, b + 2, (n - 1) // 2, 2, sums)  # each stands for its mirror image too
    if n % 2 == 0:
        add_bins(a + n, b + n, 1, 1, sums)
    return ratio(sums[0], sums[1], a[0] + n * shift_a, b[0] + n * shift_b, center) if shift_a == shift_a else NAN


cdef inline const double* row(cnp.ndarray array, Py_ssize_t i) noexcept nogil:
    """Row i, where a lone row stands for them all."""
    return <const double*>(cnp.PyArray_BYTES(array) + (i if cnp.PyArray_DIM(array, 0) > 1 else 0) * cnp.PyArray_STRIDE(array, 0))


cdef class PairScorer:
    cdef object execute, plan
    cdef double* signals
    cdef double* spectra
    cdef double[::1] scales
    cdef Py_ssize_t n, pairs, signal_stride, spectrum_stride

    def __init__(self, plan):
        cdef cnp.ndarray signals = plan.input_array, spectra = plan.output_array
        self.plan, self.execute = plan, plan.execute
        self.signals, self.spectra = <double*>cnp.PyArray_DATA(signals), <double*>cnp.PyArray_DATA(spectra)
        self.signal_stride, self.spectrum_stride = signals.strides[0] // 8, spectra.strides[0] // 8
        self.pairs, self.n = signals.shape[0] // 2, signals.shape[1]
        self.scales = np.empty(self.pairs)

    cdef inline void load(self, Py_ssize_t slot, const double* a, const double* b) noexcept nogil:
        cdef double* to = self.signals + 2 * slot * self.signal_stride
        self.scales[slot] = load_pair(a, b, self.n, to, to + self.signal_stride)

    cdef inline double finish(self, Py_ssize_t slot, const double* a, const double* b, bint center) noexcept nogil:
        cdef double* spectrum = self.spectra + 2 * slot * self.spectrum_stride
        cdef double scale = self.scales[slot]
        return score(spectrum, spectrum + self.spectrum_stride, self.n, a[0] * scale, b[0] * scale, center)

    def one(self, cnp.ndarray real, cnp.ndarray synthetic, bint center):
        self.load(0, row(real, 0), row(synthetic, 0))
        self.execute()
        return self.finish(0, row(real, 0), row(synthetic, 0), center)

    def many(self, cnp.ndarray real, cnp.ndarray synthetic, bint center, double[::1] out, Py_ssize_t first,
             Py_ssize_t stop):
        cdef Py_ssize_t slot, count
        with nogil:
            while first < stop:
                count = min(self.pairs, stop - first)
                for slot in range(count):
                    self.load(slot, row(real, first + slot), row(synthetic, first + slot))
                with gil:
                    self.execute()
                for slot in range(count):
                    out[first + slot] = self.finish(slot, row(real, first + slot), row(synthetic, first + slot), center)
                first += count


cdef class LongPair:
    # One long transform as many short ones (the four-step FFT), which stay in cache, plan at once and
    # spread over threads. Each series is read as a matrix of `height` rows: transform its columns, turn by
    # the twiddle factors, transform its rows. PoR does not mind the order of the bins, so none is restored.
    cdef double complex[:, :, ::1] middle  # [frequency of the column transform, series, column]
    cdef double complex[::1] coarse, fine
    cdef Py_ssize_t height, width

    def __init__(self, Py_ssize_t height, Py_ssize_t width):
        turn = -2j * np.pi / (height * width)
        self.height, self.width = height, width
        self.middle = np.empty((height // 2 + 1, 2, width), complex)
        self.coarse = np.exp(turn * np.arange(0, height * width // 2 + 1, 1024))
        self.fine = np.exp(turn * np.arange(1024))

    def transform_columns(self, PairScorer short, const double[::1] real, const double[::1] synthetic,
                          Py_ssize_t first, Py_ssize_t stop):
        cdef Py_ssize_t series, i, column, count, stride = 2 * short.signal_stride
        cdef const double* x
        cdef double* to
        cdef double complex* spectrum
        cdef double complex* out
        cdef double pivot
        with nogil:
            while first < stop:
                count = min(short.pairs, stop - first)
                for series in range(2):
                    x, to = &synthetic[0] if series else &real[0], short.signals + series * short.signal_stride
                    pivot = x[0]
                    for i in range(self.height):
                        for column in range(count):
                            to[column * stride + i] = x[i * self.width + first + column] - pivot
                with gil:
                    short.execute()
                for series in range(2):
                    spectrum = <double complex*>(short.spectra + series * short.spectrum_stride)
                    for i in range(self.middle.shape[0]):
                        out = &self.middle[i, series, first]
                        for column in range(count):
                            out[column] = spectrum[column * short.spectrum_stride + i]
                first += count

    def transform_rows(self, plan, Py_ssize_t first, Py_ssize_t stop):
        cdef double complex[:, :] rows = plan.input_array, spectra = plan.output_array
        cdef double complex* a = &rows[0, 0]
        cdef double complex* b = &rows[1, 0]
        cdef double complex turn
        cdef double[2] sums = [0, 0]
        cdef double level_a = 0, level_b = 0
        cdef Py_ssize_t i, column, skip
        with nogil:
            for i in range(first, stop):
                for column in range(self.width):
                    turn = self.coarse[(i * column) >> 10] * self.fine[(i * column) & 1023]
                    a[column], b[column] = self.middle[i, 0, column] * turn, self.middle[i, 1, column] * turn
                with gil:
                    plan.execute()
                skip = i == 0
                if skip:
                    level_a, level_b = spectra[0, 0].real, spectra[1, 0].real
                add_bins(<double*>&spectra[0, skip], <double*>&spectra[1, skip], self.width - skip,
                         1 if i == 0 or 2 * i == self.height else 2, sums)
        return sums[0], sums[1], level_a, level_b


def score_sums(double power, double miss, double level_a, double level_b, double first_a, double first_b, Py_ssize_t n,
               bint center):
    if not (in_safe_range(power, first_a) and in_safe_range(power + miss, first_b)):
        return NAN
    return ratio(power, miss, level_a + n * first_a, level_b + n * first_b, center)


cdef inline Py_ssize_t ready(object x) noexcept:
    if not cnp.PyArray_CheckExact(x):
        return 0
    cdef cnp.ndarray array = <cnp.ndarray>x
    if cnp.PyArray_NDIM(array) != 1 or cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(array):
        return 0
    return cnp.PyArray_DIM(array, 0)


def ready_length(real, synthetic):
    cdef Py_ssize_t n = ready(real)
    return n if n == ready(synthetic) else 0


def resample(const double[:, ::1] x, double[:, ::1] out):
    cdef Py_ssize_t i, t, left, last = x.shape[1] - 1, n = out.shape[1]
    cdef double position, share, rise, step = last / <double>max(n - 1, 1)
    with nogil:
        for i in range(x.shape[0]):
            for t in range(n - 1 if last else 0):
                position = t * step
                left = <Py_ssize_t>position
                share, rise = position - left, x[i, left + 1] - x[i, left]
                if rise - rise == 0:
                    out[i, t] = x[i, left] + share * rise
                else:  # it has overflowed
                    out[i, t] = (1 - share) * x[i, left] + share * x[i, left + 1]
            for t in range(n - 1 if last else 0, n):
                out[i, t] = x[i, last if n > 1 else 0]
