# Maximum likelihood for one ARMA model. Included by arima.pyx.
#
# Parameters are partial autocorrelations, so every point of the box (-1, 1)^k is stationary and
# invertible. The optimiser is Levenberg-Marquardt on the Gauss-Newton matrix plus a secant correction,
# which supplies the curvature that Gauss-Newton misses along the ridges of overfitted models.
#
# The coefficients of regressors are concentrated out: each evaluation first finds the best ones for its ARMA
# parameters. At those, the gradient with the coefficients held fixed is the gradient of the concentrated likelihood.

cdef extern from *:
    """
    #define SM_BODY "arma_lanes.h"
    #include "simd.h"
    #define arma_filter(...) SM_CALL(arma_filter, __VA_ARGS__)
    """
    ctypedef struct Orders "sm_orders":
        int p, q, P, Q, m
    ctypedef struct Data "sm_data":
        const double* values
        Py_ssize_t n
        int width
        const unsigned char* is_gap
        Py_ssize_t gaps
        const double* differencing
        int lost
        int (*spend)(Py_ssize_t*, Py_ssize_t) except -1 nogil
        Py_ssize_t* effort
    ctypedef struct Output "sm_output":
        double* squares
        double* log_sum
        double* gram
        double* errors
        double* variances
        double* state
        int unsettled
    int sm_width
    int sm_state_size(const Orders*, const Data*) nogil
    size_t sm_lane_size(const Orders*, const Data*) nogil
    int arma_filter(const Data*, const Orders*, const double* params, int used, double* work, Output*) except -1 nogil

cdef enum:
    MAX_PARAMS = 63
    MAX_LANES = 64
    MAX_COLUMNS = 256

MAX_COEFFICIENTS = MAX_PARAMS - 1
MAX_REGRESSORS = MAX_COLUMNS - 2  # the series and the constant have a column each

cdef double NUDGE = 1e-7
cdef double AR_EDGE = 1 - 1e-6
cdef double MA_EDGE = 1 - 1e-4

ctypedef struct Series:
    Data data             # differenced, centred and scaled; with regressors, the residuals of the latest evaluation
    Py_ssize_t n          # the points that count: one fewer for each gap
    double zero           # where the original zero lies in the data's units
    double* work
    int regressors
    Data table            # rows of the series, the regressors and the constant
    double* gram          # room for the table's Gram matrix, and for its normal equations
    double* lane_params

ctypedef struct Model:
    Orders orders
    bint constant
    double x[MAX_PARAMS]  # AR, seasonal AR, MA, seasonal MA, mean
    double cost           # minus the log-likelihood, up to a constant
    double squares

ctypedef struct Point:
    double x[MAX_PARAMS]
    double cost
    double squares
    double gradient[MAX_PARAMS]
    double gauss_newton[MAX_PARAMS * MAX_PARAMS]


cdef inline int coefficient_count(const Orders* o) noexcept nogil:
    return o.p + o.P + o.q + o.Q


cdef inline int lane_count(int used) noexcept nogil:
    return (used + sm_width - 1) // sm_width * sm_width


cdef int filter_table(const Series* s, const Orders* o, const double* partials, int used, Output* out) except -1 nogil:
    """Filters the first `used` columns of the table, all under the same parameters and with no mean."""
    cdef int i, j, lanes = lane_count(used), count = coefficient_count(o)
    for j in range(count + 1):
        for i in range(lanes):
            s.lane_params[j * lanes + i] = partials[j] if j < count else 0
    return arma_filter(&s.table, o, s.lane_params, used, s.work, out)


cdef bint regress(const Series* s, const Orders* o, const double* partials, int k) except -1 nogil:
    """Leaves in `s.data` the residuals of generalised least squares on k columns. False where that fails."""
    cdef double[MAX_COLUMNS] squares, log_sum, beta
    cdef Output out = Output(&squares[0], &log_sum[0], s.gram, NULL, NULL, NULL, 0)
    cdef int i, j, lanes = lane_count(k + 1)
    cdef double* equations = s.gram + (k + 1) * lanes
    cdef double* residuals = <double*>s.data.values
    cdef const double* row
    cdef double residual
    cdef Py_ssize_t t
    filter_table(s, o, partials, k + 1, &out)
    for j in range(k):
        beta[j] = s.gram[(j + 1) * lanes]
        for i in range(j + 1):
            equations[i * k + j] = s.gram[(j + 1) * lanes + i + 1]
    if not solve_in_place(equations, beta, k):
        return False
    for t in range(s.data.n):
        row = s.table.values + t * s.table.width
        residual = row[0]
        for j in range(k):
            residual -= beta[j] * row[j + 1]
        residuals[t] = residual
    return True


cdef int evaluate(const Series* s, const Orders* o, bint constant, int k, Point* at) except -1 nogil:
    """Fills in the cost and its derivatives in the first k parameters. The cost is inf where they fail."""
    cdef double params[MAX_PARAMS * MAX_LANES]
    cdef double gram[MAX_LANES * MAX_LANES]
    cdef double squares[MAX_LANES]
    cdef double log_sum[MAX_LANES]
    cdef double nudges[MAX_PARAMS]
    cdef int i, j, lanes = lane_count(k + 1)
    cdef double ratio, check
    cdef Output out = Output(&squares[0], &log_sum[0], &gram[0], NULL, NULL, NULL, 0)
    if s.regressors and not regress(s, o, at.x, s.regressors + constant):
        at.cost = at.squares = INFINITY
        return 0
    for j in range(coefficient_count(o) + 1):
        for i in range(lanes):
            params[j * lanes + i] = at.x[j]
    for j in range(k):
        nudges[j] = -NUDGE if at.x[j] > 0 else NUDGE
        params[j * lanes + j + 1] += nudges[j]
    arma_filter(&s.data, o, params, k + 1, s.work, &out)
    at.squares = squares[0]
    at.cost = check = 0.5 * (s.n * log(squares[0] / s.n) + log_sum[0])
    ratio = s.n / squares[0]
    for j in range(k):
        at.gradient[j] = 0.5 * (ratio * (squares[j + 1] - squares[0]) + log_sum[j + 1] - log_sum[0]) / nudges[j]
        check += at.gradient[j]
        for i in range(j + 1):
            at.gauss_newton[j * k + i] = ratio * gram[(j + 1) * lanes + i + 1] / (nudges[i] * nudges[j])
            at.gauss_newton[i * k + j] = at.gauss_newton[j * k + i]
    if not isfinite(check):
        at.cost = INFINITY


cdef bint solve_in_place(double* a, double* b, int k) noexcept nogil:
    """Gaussian elimination of a symmetric system. False unless it is positive definite."""
    cdef int i, j, c
    cdef double factor
    for c in range(k):
        if not a[c * k + c] > 0:
            return False
        a[c * k + c] = 1 / a[c * k + c]
        for i in range(c + 1, k):
            factor = a[c * k + i] * a[c * k + c]
            b[i] -= factor * b[c]
            for j in range(i, k):
                a[i * k + j] -= factor * a[c * k + j]
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            b[i] -= a[i * k + j] * b[j]
        b[i] *= a[i * k + i]
    return True


cdef bint boxed_step(const Orders* o, int k, const Point* at, const double* curvature, double damping,
                     Py_ssize_t n, double* step) noexcept nogil:
    """The damped Newton step. No coefficient goes more than most of the way to its edge, because the
    likelihood is flat at an MA unit root and a step that landed there would stay."""
    cdef double a[MAX_PARAMS * MAX_PARAMS]
    cdef double held_step[MAX_PARAMS]
    cdef bint held[MAX_PARAMS]
    cdef int i, j, worst, coefficients = coefficient_count(o)
    cdef double edge, room, share, least
    for i in range(k):
        held[i] = False
    while True:
        for i in range(k):
            step[i] = held_step[i] if held[i] else -at.gradient[i]
            for j in range(k):
                a[i * k + j] = 0 if held[i] or held[j] else curvature[i * k + j]
                if held[j] and not held[i]:
                    step[i] -= curvature[i * k + j] * held_step[j]
            if held[i]:
                a[i * k + i] = 1
            else:
                a[i * k + i] += damping * (n if i < coefficients else at.gauss_newton[i * k + i] + 1e-9)
        if not solve_in_place(a, step, k):
            return False
        worst, least = -1, 1.0
        for i in range(coefficients):
            if not held[i] and step[i] != 0:
                edge = AR_EDGE if i < o.p + o.P else MA_EDGE
                room = 0.7 * (copysign(edge, step[i]) - at.x[i])
                share = room / step[i]
                if share < least:
                    worst, least, held_step[i] = i, share, room
        if worst < 0:
            return True
        held[worst] = True


cdef void correct_curvature(int k, const Point* old, const Point* new, const double* step, double* correction) noexcept nogil:
    """Symmetric rank-one update, so that the curvature explains the change of gradient."""
    cdef double miss[MAX_PARAMS]
    cdef double along = 0, miss_norm = 0, step_norm = 0
    cdef int i, j
    for i in range(k):
        miss[i] = new.gradient[i] - old.gradient[i]
        for j in range(k):
            miss[i] -= (0.5 * (old.gauss_newton[i * k + j] + new.gauss_newton[i * k + j]) + correction[i * k + j]) * step[j]
        along += miss[i] * step[i]
        miss_norm += miss[i] * miss[i]
        step_norm += step[i] * step[i]
    if along * along > 1e-4 * miss_norm * step_norm:
        for i in range(k):
            for j in range(k):
                correction[i * k + j] += miss[i] * miss[j] / along


cdef int optimise(const Series* s, Model* model, double tolerance, double to_beat) except -1 nogil:
    """Moves the model to a local optimum. Gives up early where the cost is settling well above `to_beat`."""
    cdef Point[2] points
    cdef Point* at = &points[0]
    cdef Point* trial = &points[1]
    cdef double correction[MAX_PARAMS * MAX_PARAMS]
    cdef double curvature[MAX_PARAMS * MAX_PARAMS]
    cdef double step[MAX_PARAMS]
    cdef const Orders* o = &model.orders
    cdef int coefficients = coefficient_count(o), i, j, iteration
    cdef int k = coefficients + (model.constant and not s.regressors)  # beside regressors, it is one of them
    cdef double damping = 1e-2, expected, gained = INFINITY, scale
    if not model.constant:
        model.x[coefficients] = s.zero
    memcpy(at.x, model.x, (coefficients + 1) * sizeof(double))
    memcpy(trial.x, model.x, (coefficients + 1) * sizeof(double))
    memset(correction, 0, k * k * sizeof(double))
    evaluate(s, o, model.constant, k, at)
    for iteration in range(200 if k and at.cost < INFINITY else 0):
        for i in range(k * k):
            curvature[i] = at.gauss_newton[i] + correction[i]
        if not boxed_step(o, k, at, curvature, damping, s.n, step):
            for i in range(k * k):
                correction[i] *= 0.5
            damping *= 2
            continue
        expected = 0
        for i in range(k):
            expected -= step[i] * at.gradient[i]
            for j in range(k):
                expected -= 0.5 * step[i] * curvature[i * k + j] * step[j]
            trial.x[i] = at.x[i] + step[i]
        if fabs(expected) < tolerance and (gained < 30 * tolerance or expected < 1e-3 * tolerance):
            break
        if iteration > 1 and at.cost - 20 * max(expected, gained) > to_beat:
            break
        evaluate(s, o, model.constant, k, trial)
        if fabs(at.cost - trial.cost) < 2:  # a longer leap says little about the curvature here
            correct_curvature(k, at, trial, step, correction)
        else:
            memset(correction, 0, k * k * sizeof(double))
        if trial.cost < at.cost:
            gained = at.cost - trial.cost
            if gained > 0.6 * expected:
                damping = max(damping * 0.2, 1e-10)
            elif gained < 0.25 * expected:
                damping *= 2
            at, trial = trial, at
        else:
            scale = 0
            for i in range(coefficients):
                scale += step[i] * step[i]
            # Enough damping to shorten the failed step noticeably, however little there was.
            damping = max(4 * damping, min(fabs(expected) / (s.n * scale + 1e-300), 1.0))
    memcpy(model.x, at.x, (coefficients + 1) * sizeof(double))
    model.cost, model.squares = at.cost, at.squares
