/* The exact likelihood of a series with gaps. Included by arma_lanes.h, once for each instruction set.
 *
 * A gap is filled with any value, and the error of that value is an unknown with a flat prior: the additive outlier
 * form of a missing value (Gomez, Maravall and Pena, 1999). Its effect on the coming one-step errors is a column of
 * numbers, which moves through the filter as the state does. The first error that it touches is used up in estimating
 * it, and what stays uncertain is that column again, scaled. So the covariance that gaps add to the state is A A',
 * with a column of A for each recent gap. Columns die out, and the filter then runs as it does without gaps.
 *
 * A step costs O(r) for each column. A never has many more columns than rows, which is the plain Kalman filter's cost.
 * Gaps among the points that differencing uses up stay `diffuse` until a later point settles them.
 */
typedef struct {
    vec *columns;  /* the diffuse ones first; each has `rows` entries and a closing zero */
    vec *spare;    /* one more column */
    int rows, diffuse, count;
} SM_NAME(gap_columns);

#define SM_COLUMN(a, j) ((a)->columns + (size_t)(j) * ((a)->rows + 1))

SM_INLINE vec SM_NAME(root)(vec x) {
    for (int lane = 0; lane < SM_WIDTH; lane++) x[lane] = sqrt(x[lane]);
    return x;
}

SM_INLINE void SM_NAME(swap_columns)(SM_NAME(gap_columns) *a, int i, int j) {
    vec *first = SM_COLUMN(a, i), *second = SM_COLUMN(a, j);
    for (ptrdiff_t row = 0; row < a->rows && i != j; row++) {
        vec kept = first[row];
        first[row] = second[row];
        second[row] = kept;
    }
}

/* Adds a diffuse column for a gap whose first `skipped` differences lie before the start of the series. */
static SM_TARGET void SM_NAME(open_gap)(SM_NAME(gap_columns) *a, const sm_data *data, const vec *phi, int skipped) {
    vec *column = SM_COLUMN(a, a->count);
    memset(column, 0, (a->rows + 1) * sizeof(vec));
    for (int i = 0; i + skipped <= data->lost; i++) {
        double weight = data->differencing[i + skipped];
        if (weight == 0) continue;
        column[i] += weight;
        for (int lag = 1; i + lag < a->rows; lag++) column[i + lag] -= weight * phi[lag - 1];
    }
    SM_NAME(swap_columns)(a, a->diffuse++, a->count++);
}

/* Reflects the columns (Householder) so that only `rows` of them are left, with the same A A'. */
static SM_TARGET void SM_NAME(compress)(SM_NAME(gap_columns) *a) {
    vec *along = a->spare;
    for (int i = 0; i < a->rows; i++) {
        int first = a->diffuse + i;
        vec *lead = SM_COLUMN(a, first), squares = (vec){0} + 1e-200; /* so that a row of zeros divides safely */
        for (int j = first; j < a->count; j++) squares += SM_COLUMN(a, j)[i] * SM_COLUMN(a, j)[i];
        vec norm = SM_NAME(root)(squares);
        for (int lane = 0; lane < SM_WIDTH; lane++) norm[lane] = copysign(norm[lane], lead[i][lane]);
        lead[i] += norm;
        vec scale = 1.0 / (norm * lead[i]);
        memset(along, 0, a->rows * sizeof(vec));
        for (int j = first; j < a->count; j++) {
            vec *column = SM_COLUMN(a, j);
            for (ptrdiff_t row = i + 1; row < a->rows; row++) along[row] += column[i] * column[row];
        }
        for (int j = first; j < a->count; j++) {
            vec *column = SM_COLUMN(a, j), share = column[i] * scale;
            for (ptrdiff_t row = i + 1; row < a->rows; row++) column[row] -= share * along[row];
            column[i] = (vec){0};
        }
        lead[i] = -norm;
    }
    a->count = a->diffuse + a->rows;
}

SM_INLINE void SM_NAME(drop_dead_columns)(SM_NAME(gap_columns) *a) {
    for (int j = a->count - 1; j >= a->diffuse; j--) {
        vec squares = {0}, *column = SM_COLUMN(a, j);
        for (ptrdiff_t row = 0; row < a->rows; row++) squares += column[row] * column[row];
        if (squares[0] < SM_DIED_OUT) SM_NAME(swap_columns)(a, j, --a->count);
    }
}

/* As `steps`, from time `first`. A used-up error is written as 0, and `out` gets it as it was. */
static SM_TARGET void SM_NAME(steps_with_gaps)(SM_NAME(filter) *f, SM_NAME(gap_columns) *a, const sm_data *data,
                                               ptrdiff_t first, int n, vec *errors, int stride, double *weights,
                                               sm_output *out) {
    const ptrdiff_t r = a->rows;
    vec *phi = f->arrays, *state = phi + r + 1, *gain = state + r + 1, *change = gain + r + 1, *shared = a->spare;
    for (int t = 0; t < n; t++) {
        int is_gap = data->is_gap[data->lost + first + t], pivot = -1, unsettled = 0;
        if (is_gap) {
            if (a->count - a->diffuse >= sm_most_columns(r)) SM_NAME(compress)(a);
            SM_NAME(open_gap)(a, data, phi, 0);
        }
        for (int j = 0; j < a->diffuse; j++)
            if (fabs(SM_COLUMN(a, j)[0][0]) > SM_TOUCHED) pivot = j, unsettled++;

        vec value = errors[t * stride] - f->mean, v = value - state[0], variance = f->variance;
        for (int j = a->diffuse; j < a->count; j++) variance += SM_COLUMN(a, j)[0] * SM_COLUMN(a, j)[0];
        if (out->errors) {
            out->errors[first + t] = v[0];
            out->variances[first + t] = unsettled > is_gap ? INFINITY : variance[0];
        }

        /* The observation adds `shared` to the state, and takes `shared` times its first entry from each column. */
        vec to_state, to_columns;
        if (pivot >= 0) {
            SM_NAME(swap_columns)(a, pivot, --a->diffuse);
            vec *column = SM_COLUMN(a, a->diffuse), inverse = 1.0 / column[0];
            memcpy(shared, column, (r + 1) * sizeof(vec));
            f->product *= column[0] * column[0];
            to_state = v * inverse;
            to_columns = inverse;
            errors[t * stride] = (vec){0};
        } else {
            memset(shared, 0, (r + 1) * sizeof(vec));
            for (int j = a->diffuse; j < a->count; j++) {
                const vec *column = SM_COLUMN(a, j), head = column[0];
                for (ptrdiff_t i = 0; i < r; i++) shared[i] += head * column[i];
            }
            to_state = v / variance;
            to_columns = 1.0 / (variance + SM_NAME(root)(variance * f->variance)); /* Potter's square root update */
            f->squares += v * to_state;
            f->product *= variance;
            errors[t * stride] = v;
        }
        weights[t] = 1 / variance[0];

        vec inverse = 1.0 / f->variance;
        for (int j = 0; j < a->count; j++) {
            vec *column = SM_COLUMN(a, j), taken = column[0] * to_columns;
            if (pivot >= 0 && j == a->diffuse) taken = 1.0 - SM_NAME(root)(f->variance) * to_columns;
            vec scaled = (column[0] - taken * shared[0]) * inverse;
            for (ptrdiff_t i = 0; i < r; i++) column[i] = column[i + 1] - taken * shared[i + 1] - gain[i] * scaled;
        }
        vec scaled = (v - to_state * shared[0]) * inverse;
        for (ptrdiff_t i = 0; i < r; i++)
            state[i] = state[i + 1] + to_state * shared[i + 1] + phi[i] * value + gain[i] * scaled;
        if (!f->steady[0]) {
            vec k = change[0] * inverse;
            f->variance -= change[0] * k;
            for (ptrdiff_t i = 0; i < r; i++) {
                vec g = gain[i], next = change[i + 1];
                gain[i] = g - k * next;
                change[i] = next - k * g;
            }
        }
        if (f->product[0] > 1e100 || f->product[0] < 1e-100) SM_NAME(flush_product)(f, &f->product);
        if (t % 16 == 15) {
            SM_NAME(drop_dead_columns)(a);
            f->steady[0] = SM_NAME(has_died_out)(change, r);
        }
    }
}
