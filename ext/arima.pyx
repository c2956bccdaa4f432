"""ARMA fits and the Hyndman-Khandakar order search, on a series that is already differenced."""

from libc.math cimport INFINITY, M_PI, copysign, fabs, isfinite, log, pow, sqrt
from libc.string cimport memcpy, memset

from interrupts cimport spend
from polynomial cimport step_up, to_partials

import numpy as np

include "arma_fit.pxi"

# In units of log-likelihood.
cdef double SEARCH_TOLERANCE = 1e-2
cdef double REFIT_TOLERANCE = 1e-4
cdef double FINAL_TOLERANCE = 1e-7

cdef Py_ssize_t MAX_WORK_SPACE = 2**28  # doubles

# Changes of (p, q), or of (P, Q), in the order that the stepwise search tries them.
cdef int[8] AR_MOVES = [-1, 0, 1, 0, -1, -1, 1, 1]
cdef int[8] MA_MOVES = [0, -1, 0, 1, -1, 1, -1, 1]

ctypedef struct Search:
    const Series* series
    Orders limits
    int max_order
    int models_left
    unsigned char* tried
    Model best
    double best_aicc


cdef inline double aicc_penalty(Py_ssize_t n, int parameters) noexcept nogil:
    cdef int k = parameters + 1  # the variance counts too
    return 2.0 * k * n / (n - k - 1) if n > k + 1 else INFINITY


cdef Model blank_model(Orders orders, bint constant) noexcept nogil:
    cdef Model model
    memset(&model, 0, sizeof(Model))
    model.orders, model.constant = orders, constant
    return model


cdef void inherit(Model* model, const Model* parent) noexcept nogil:
    """Starts from the parent's optimum: new lags begin at zero, and dropped ones are cut off."""
    cdef int[4] ours = [model.orders.p, model.orders.P, model.orders.q, model.orders.Q]
    cdef int[4] theirs = [parent.orders.p, parent.orders.P, parent.orders.q, parent.orders.Q]
    cdef int part, to = 0, source = 0
    for part in range(4):
        memcpy(&model.x[to], &parent.x[source], min(ours[part], theirs[part]) * sizeof(double))
        to += ours[part]
        source += theirs[part]
    model.x[to] = parent.x[source] if parent.constant else 0


cdef bint roots_beyond(const double* partials, int count, double radius) noexcept nogil:
    cdef double a[MAX_PARAMS]
    cdef int i
    for i in range(count):
        step_up(a, i, partials[i])
    for i in range(count):
        a[i] *= pow(radius, i + 1)
    return to_partials(a, count)


cdef bint well_conditioned(const Model* model) noexcept nogil:
    """The search passes over models with a root within 1% of the unit circle. As in statsforecast, a lone
    first-order term is exempt. Seasons longer than 12 get the margin of 12, or few terms would be left."""
    cdef const Orders* o = &model.orders
    cdef const double* ma = &model.x[o.p + o.P]
    cdef double seasonal = pow(1.01, min(o.m, 12))
    return (
        (o.p == 1 and o.P == 0 or roots_beyond(model.x, o.p, 1.01) and roots_beyond(&model.x[o.p], o.P, seasonal))
        and (o.q == 1 and o.Q == 0 or roots_beyond(ma, o.q, 1.01) and roots_beyond(ma + o.q, o.Q, seasonal))
    )


cdef bint challenge(Search* search, Model* model, double penalty) except -1 nogil:
    optimise(search.series, model, SEARCH_TOLERANCE, 0.5 * (search.best_aicc - penalty))
    if 2 * model.cost + penalty < search.best_aicc and well_conditioned(model):
        search.best, search.best_aicc = model[0], 2 * model.cost + penalty
        return True
    return False


cdef bint consider(Search* search, int p, int q, int P, int Q, bint constant) except -1 nogil:
    """Fits one candidate, unless it is out of bounds or known. True if it is the new best."""
    cdef const Orders* top = &search.limits
    if not (0 <= p <= top.p and 0 <= q <= top.q and 0 <= P <= top.P and 0 <= Q <= top.Q):
        return False
    cdef Py_ssize_t cell = 2 * (((p * (top.q + 1) + q) * (top.P + 1) + P) * (top.Q + 1) + Q) + constant
    cdef double penalty = aicc_penalty(search.series.n, p + q + P + Q + constant + search.series.regressors)
    if search.tried[cell] or search.models_left <= 0 or p + q + P + Q > search.max_order or penalty == INFINITY:
        return False
    search.tried[cell] = True
    search.models_left -= 1
    cdef Model warm = blank_model(Orders(p, q, P, Q, top.m), constant), cold = warm
    inherit(&warm, &search.best)
    # Mixed models have local optima, so a second start may win where the first has lost.
    return challenge(search, &warm, penalty) or (p + P > 0 and q + Q > 0 and challenge(search, &cold, penalty))


cdef bint move(Search* search, bint constant) except -1 nogil:
    """Takes the first neighbour of the best model that improves on it."""
    cdef Orders o = search.best.orders
    cdef int i
    for i in range(8):
        if consider(search, o.p, o.q, o.P + AR_MOVES[i], o.Q + MA_MOVES[i], constant):
            return True
    for i in range(8):
        if consider(search, o.p + AR_MOVES[i], o.q + MA_MOVES[i], o.P, o.Q, constant):
            return True
    return False


cdef int search_stepwise(Search* search, bint may_have_constant) except -1 nogil:
    cdef Orders top = search.limits, o
    cdef int start = 2 if search.series.n >= 10 else 1
    cdef bint constant = may_have_constant
    consider(search, 0, 0, 0, 0, constant)
    consider(search, min(1, top.p), 0, min(1, top.P), 0, constant)
    consider(search, 0, min(1, top.q), 0, min(1, top.Q), constant)
    consider(search, min(start, top.p), min(start, top.q), min(start - 1, top.P), min(start - 1, top.Q), constant)
    consider(search, 0, 0, 0, 0, False)
    while True:
        while move(search, constant):
            pass
        o, constant = search.best.orders, not constant
        if not (may_have_constant and consider(search, o.p, o.q, o.P, o.Q, constant)):
            return 0


cdef int search_grid(Search* search, bint may_have_constant) except -1 nogil:
    cdef int p, q, P, Q, constant
    for p in range(search.limits.p + 1):
        for q in range(search.limits.q + 1):
            for P in range(search.limits.P + 1):
                for Q in range(search.limits.Q + 1):
                    for constant in range(may_have_constant, -1, -1):
                        consider(search, p, q, P, Q, constant)


cdef int fit_from_several_starts(const Series* series, Model* best) except -1 nogil:
    """Mixed models have local optima, so they also start from each part fitted alone, and from the next smaller model."""
    cdef Orders o = best.orders
    cdef Model parent, model
    cdef int start
    optimise(series, best, FINAL_TOLERANCE, INFINITY)
    if o.q + o.Q == 0 or coefficient_count(&o) == 1:
        return 0
    for start in range(3):
        if start == 0:
            parent = blank_model(Orders(o.p, 0, o.P, 0, o.m), best.constant)
        elif start == 1:
            parent = blank_model(Orders(0, o.q, 0, o.Q, o.m), best.constant)
        else:
            parent = blank_model(Orders(max(o.p - 1, 0), max(o.q - 1, 0), o.P, o.Q, o.m), best.constant)
        optimise(series, &parent, SEARCH_TOLERANCE, INFINITY)
        model = blank_model(o, best.constant)
        inherit(&model, &parent)
        optimise(series, &model, FINAL_TOLERANCE, best.cost)
        if model.cost < best.cost:
            best[0] = model


cdef class Workspace:
    """A `Differenced` series in standard units, with room to filter it under orders up to `limits`."""

    cdef Series series
    cdef Py_ssize_t effort
    cdef double centre, scale
    cdef double[::1] memory
    cdef const double[:, ::1] table
    cdef const unsigned char[::1] is_gap
    cdef const double[::1] differencing

    def __init__(self, differenced, bint centred, tuple limits):
        cdef Orders top = as_orders(limits)
        cdef const double[::1] w = differenced.values
        cdef Data* data = &self.series.data
        data.n, data.spend, data.effort = w.shape[0], spend, &self.effort
        if differenced.is_gap is not None:
            self.is_gap, self.differencing = differenced.is_gap.view(np.uint8), differenced.polynomial
            data.is_gap, data.gaps = &self.is_gap[0], np.count_nonzero(differenced.is_gap)
            data.differencing, data.lost = &self.differencing[0], self.differencing.shape[0] - 1

        cdef int columns = 0 if differenced.columns is None else differenced.columns.shape[1]
        cdef int width = lane_count(columns + 1) if columns else 0
        cdef Py_ssize_t lanes = max(lane_count(coefficient_count(&top) + 2), width)
        cdef Py_ssize_t work = lanes * sm_lane_size(&top, data)
        if work > MAX_WORK_SPACE:
            raise ValueError(
                f"{data.gaps:,} gaps under {sm_state_size(&top, data):,} lags need more than the limit of 2 GiB; "
                "give the season as a tuple, such as season_length=(365,), to model it by Fourier terms"
            )
        self.memory = np.empty(data.n + 8 + work + width * (2 * width + MAX_PARAMS))
        data.values = &self.memory[0]
        self.series.n = data.n - data.gaps
        self.series.work = <double*>((<size_t>(data.values + data.n) + 63) & ~<size_t>63)
        self.series.gram = self.series.work + work
        self.series.lane_params = self.series.gram + 2 * width * width
        with nogil:
            self.standardise(w, centred and not columns)
        if columns:
            table = np.zeros((data.n, width))
            table[:, 0] = self.memory[: data.n]
            table[:, 1 : columns + 1] = differenced.columns
            self.table = table
            self.series.table = data[0]
            self.series.table.values, self.series.table.width = &self.table[0, 0], width
            self.series.regressors = columns - centred

    cdef void standardise(self, const double[::1] w, bint centred) noexcept nogil:
        cdef Py_ssize_t t, n = w.shape[0]
        cdef double total = 0, largest = 0
        if centred:
            for t in range(n):
                total += (w[t] - w[0]) / n
            self.centre = w[0] + total
        for t in range(n):
            largest = max(largest, fabs(w[t] - self.centre))
        self.scale = largest if largest > 0 else 1
        for t in range(n):
            self.memory[t] = (w[t] - self.centre) / self.scale
        self.series.zero = -self.centre / self.scale

    cdef tuple describe(self, const Model* model):
        cdef const Orders* o = &model.orders
        cdef int k = coefficient_count(o), i
        cdef Py_ssize_t n = self.series.n
        cdef int fitted = k + model.constant + self.series.regressors
        cdef double[::1] partials = np.empty(k)
        for i in range(k):
            partials[i] = model.x[i]
        cdef double loglik = -model.cost - n * (0.5 * log(2 * M_PI) + 0.5 + log(self.scale))
        return (
            (o.p, o.q, o.P, o.Q, o.m),
            partials.base,
            self.centre + self.scale * model.x[k] if model.constant else None,
            self.scale * sqrt(model.squares / max(n - fitted, 1)),
            loglik,
            -2 * loglik + aicc_penalty(n, fitted),
        )


cdef Orders as_orders(tuple orders):
    return Orders(orders[0], orders[1], orders[2], orders[3], orders[4])


def fit(differenced, tuple orders, bint constant, start=None):
    cdef Workspace space = Workspace(differenced, constant, orders)
    cdef Model model = blank_model(as_orders(orders), constant)
    if start is None:
        with nogil:
            fit_from_several_starts(&space.series, &model)
    else:
        for i, partial in enumerate(start):
            model.x[i] = partial
        with nogil:
            optimise(&space.series, &model, REFIT_TOLERANCE, INFINITY)
    return space.describe(&model)


def search(differenced, tuple limits, bint constant, int max_order, int max_models, bint stepwise):
    cdef Workspace space = Workspace(differenced, constant, limits)
    cdef Orders top = as_orders(limits)
    cdef unsigned char[::1] tried = bytearray(2 * (top.p + 1) * (top.q + 1) * (top.P + 1) * (top.Q + 1))
    cdef Model white_noise = blank_model(Orders(0, 0, 0, 0, top.m), constant), polished
    cdef Search state = Search(&space.series, top, max_order, max_models, &tried[0], white_noise, INFINITY)
    with nogil:
        # With too few points for the AICc of a mean, a zero mean would win by default.
        if aicc_penalty(space.series.n, constant + space.series.regressors) < INFINITY:
            if stepwise:
                search_stepwise(&state, constant)
            else:
                search_grid(&state, constant)
        polished = state.best
        optimise(&space.series, &polished, FINAL_TOLERANCE, INFINITY)
        if well_conditioned(&polished):
            state.best = polished
    return space.describe(&state.best)


def innovations(differenced, tuple orders, const double[::1] partials):
    cdef Workspace space = Workspace(differenced, False, orders)
    cdef Orders o = as_orders(orders)
    cdef const Data* data = &space.series.data
    cdef double[::1] errors = np.empty(data.n), variances = np.ones(data.n), state = np.empty(sm_state_size(&o, data))
    cdef double params[MAX_PARAMS * 8]
    cdef double squares, log_sum
    cdef Output out = Output(&squares, &log_sum, NULL, &errors[0], &variances[0], &state[0], 0)
    cdef int i
    for i in range((partials.shape[0] + 1) * sm_width):
        params[i] = partials[i // sm_width] if i // sm_width < partials.shape[0] else 0
    with nogil:
        arma_filter(data, &o, params, 1, space.series.work, &out)
    root_squares = sqrt(squares) * space.scale
    return errors.base * space.scale, variances.base, state.base * space.scale, root_squares, log_sum, out.unsettled


def gram_matrix(differenced, tuple orders, const double[::1] partials):
    cdef Workspace space = Workspace(differenced, False, orders)
    cdef Orders o = as_orders(orders)
    cdef int used = space.series.regressors + 1
    cdef double[:, ::1] gram = np.empty((used, lane_count(used)))
    cdef double[MAX_COLUMNS] squares, log_sum
    cdef Output out = Output(&squares[0], &log_sum[0], &gram[0, 0], NULL, NULL, NULL, 0)
    with nogil:
        filter_table(&space.series, &o, &partials[0] if partials.shape[0] else NULL, used, &out)
    lower = np.tril(gram.base[:, :used])
    return lower + np.tril(lower, -1).T, space.scale, log_sum[0]


def to_coefficients(tuple orders, const double[::1] partials):
    cdef Orders o = as_orders(orders)
    cdef double[::1] coefficients = np.empty(partials.shape[0])
    cdef int i, count, first = 0
    for count in (o.p, o.P, o.q, o.Q):
        for i in range(count):
            step_up(&coefficients[first], i, partials[first + i])
        first += count
    for i in range(o.p + o.P, first):
        coefficients[i] = -coefficients[i]
    return coefficients.base


def vector_width():
    return sm_width
