/* Tuned C: a block of replications in the SIMD lanes, time outermost, and glibc's vector maths.
   Build with -Ofast -march=native. Every entry point takes the same arguments:
   (size, steps, replications, setting, step sizes, out), and writes the sum of the first
   coordinate's iterates for each replication. Replications come in multiples of BLOCK. */
#include <math.h>
#include <stdint.h>

enum { BLOCK = 128, MOST = 24 };
typedef double Row[BLOCK] __attribute__((aligned(64)));
#define LANES for (int r = 0; r < BLOCK; r++)
#define BLOCKS for (long first = 0; first < replications && begin(first); first += BLOCK)
#define ENTRY(name) \
    void name(long size, long steps, long replications, const double *setting, const double *step, double *out)

static struct { uint64_t a[BLOCK], b[BLOCK], c[BLOCK], d[BLOCK]; } generator __attribute__((aligned(64)));
static Row theta[MOST], sum[MOST], extra[MOST], other[MOST], noise[MOST];

static uint64_t scramble(uint64_t x) { /* MurmurHash3's finaliser. */
    x = (x ^ x >> 33) * 0xff51afd7ed558ccdULL;
    x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53ULL;
    return x ^ x >> 33;
}

static int begin(long first) {
    LANES {
        uint64_t id = 4 * (first + r) + 1;
        generator.a[r] = scramble(id), generator.b[r] = scramble(id + 1);
        generator.c[r] = scramble(id + 2), generator.d[r] = scramble(id + 3);
        for (int k = 0; k < MOST; k++) theta[k][r] = sum[k][r] = extra[k][r] = other[k][r] = 0;
    }
    return 1;
}

static inline uint64_t rotate(uint64_t x, int k) { return x << k | x >> (64 - k); }

static inline double uniform(int r) { /* xoshiro256++, in (0, 1]. */
    uint64_t a = generator.a[r], b = generator.b[r], c = generator.c[r], d = generator.d[r];
    union { uint64_t word; double value; } drawn = {(rotate(a + d, 23) + a) >> 12 | 1023ULL << 52};
    generator.a[r] = a ^ d ^ b, generator.b[r] = b ^ c ^ a;
    generator.c[r] = c ^ a ^ b << 17, generator.d[r] = rotate(d ^ b, 45);
    return 2 - drawn.value;
}

/* Box-Muller. Separate loops keep GCC from merging sin and cos into a scalar sincos. */
static void normals(int count) {
    for (int k = 0; k < count; k += 2) {
        Row length, angle;
        LANES length[r] = uniform(r);
        LANES angle[r] = 2 * M_PI * uniform(r);
        LANES length[r] = sqrt(-2 * log(length[r]));
        LANES noise[k][r] = length[r] * sin(angle[r]);
        LANES noise[k + 1][r] = length[r] * cos(angle[r]);
    }
}

static inline double *fresh_normals(long t) {
    if (!(t & 1)) normals(2);
    return noise[t & 1];
}

/* `size` methods. The setting is the samples' mean, then each step's gains. */
ENTRY(gains) {
    BLOCKS {
        for (int k = 0; k < size; k++) LANES theta[k][r] = 2;
        for (long t = 0; t < steps; t++) {
            const double *x = fresh_normals(t), eta = step[t], mean = setting[0];
            for (int k = 0; k < size; k++) {
                const double gain = setting[1 + t * size + k];
                LANES {
                    double now = theta[k][r], m = extra[k][r] + gain * (mean + x[r] - extra[k][r]);
                    extra[k][r] = m, sum[k][r] += now;
                    theta[k][r] = now - eta * (now + tanh(now) - m);
                }
            }
        }
        LANES out[first + r] = sum[0][r];
    }
}

/* Regression on `size` normal features, with the true coefficients as the setting. */
static inline void predict(long size, const double *beta, double *restrict fit, double *restrict truth) {
    LANES fit[r] = truth[r] = 0;
    for (int k = 0; k < size; k++) LANES {
        fit[r] += noise[k][r] * theta[k][r];
        truth[r] += noise[k][r] * beta[k];
    }
}

static inline void descend(long size, const double *restrict move) {
    for (int k = 0; k < size; k++) LANES {
        sum[k][r] += theta[k][r];
        theta[k][r] -= move[r] * noise[k][r];
    }
}

ENTRY(linear) {
    BLOCKS {
        for (long t = 0; t < steps; t++) {
            Row fit, truth;
            normals(size + 1);
            predict(size, setting, fit, truth);
            LANES fit[r] = step[t] * (fit[r] - truth[r] - noise[size][r]);
            descend(size, fit);
        }
        LANES out[first + r] = sum[0][r];
    }
}

ENTRY(logistic) {
    BLOCKS {
        for (long t = 0; t < steps; t++) {
            Row fit, truth, u;
            normals(size);
            predict(size, setting, fit, truth);
            LANES u[r] = uniform(r);
            LANES truth[r] = u[r] * (1 + exp(-truth[r])) < 1;
            LANES fit[r] = step[t] * (1 / (1 + exp(-fit[r])) - truth[r]);
            descend(size, fit);
        }
        LANES out[first + r] = sum[0][r];
    }
}

/* Median regression with random scaling. It writes the interval's upper end, times the steps. */
ENTRY(quantile) {
    BLOCKS {
        for (long t = 0; t < steps; t++) {
            Row fit, truth;
            normals(size + 1);
            predict(size, setting, fit, truth);
            LANES fit[r] = step[t] * ((truth[r] + noise[size][r] < fit[r]) - 0.5);
            descend(size, fit);
            for (int k = 0; k < size; k++) LANES {
                extra[k][r] += sum[k][r] * sum[k][r];
                other[k][r] += (t + 1.0) * sum[k][r];
            }
        }
        const double n = steps, squares = n * (n + 1) * (2 * n + 1) / 6;
        LANES {
            double m = sum[0][r] / n, v = extra[0][r] - 2 * m * other[0][r] + m * m * squares;
            out[first + r] = sum[0][r] + 6.747 * sqrt(v / n);
        }
    }
}

/* TD(0) on STATES states. The setting is the alias tables, the rewards, then the features. */
enum { STATES = 10 };
ENTRY(td) {
    const double *keep = setting, *alias = keep + STATES * STATES;
    const double *reward = alias + STATES * STATES, *features = reward + STATES;
    BLOCKS {
        int state[BLOCK] = {0};
        for (int k = 0; k < size; k++) LANES noise[k][r] = features[k * STATES];
        for (long t = 0; t < steps; t++) {
            Row error, u;
            LANES u[r] = STATES * (1 - uniform(r));
            LANES {
                int column = u[r], at = state[r] * STATES + column, otherwise = alias[at];
                error[r] = -reward[state[r]];
                state[r] = u[r] - column < keep[at] ? column : otherwise;
            }
            for (int k = 0; k < size; k++) LANES {
                extra[k][r] = features[k * STATES + state[r]];
                error[r] += (noise[k][r] - 0.9 * extra[k][r]) * theta[k][r];
            }
            LANES error[r] *= step[t];
            descend(size, error);
            for (int k = 0; k < size; k++) LANES noise[k][r] = extra[k][r];
        }
        LANES out[first + r] = sum[0][r];
    }
}

/* The setting is each step's two bias corrections. */
ENTRY(adam) {
    BLOCKS {
        LANES theta[0][r] = 2;
        for (long t = 0; t < steps; t++) {
            const double *x = fresh_normals(t), eta = step[t] * setting[2 * t];
            const double correction = setting[2 * t + 1];
            LANES {
                double now = theta[0][r], g = now - x[r] - 3 * sin(2 * now);
                extra[0][r] = 0.9 * extra[0][r] + 0.1 * g;
                other[0][r] = 0.999 * other[0][r] + 0.001 * g * g;
                sum[0][r] += now;
                theta[0][r] = now - eta * extra[0][r] / (sqrt(other[0][r] * correction) + 1e-8);
            }
        }
        LANES out[first + r] = sum[0][r];
    }
}

/* Student's t by Bailey's formula. The setting is its degrees of freedom and the threshold. */
ENTRY(clipped) {
    const double df = setting[0], threshold = setting[1];
    BLOCKS {
        for (long t = 0; t < steps; t++) {
            Row x, angle;
            LANES x[r] = uniform(r);
            LANES angle[r] = M_PI * uniform(r);
            LANES x[r] = -2 / df * log(x[r]);
            LANES x[r] = sqrt(df * (exp(x[r]) - 1));
            LANES x[r] *= cos(angle[r]);
            LANES {
                sum[0][r] += theta[0][r];
                theta[0][r] -= step[t] * fmin(fmax(theta[0][r] - x[r], -threshold), threshold);
            }
        }
        LANES out[first + r] = sum[0][r];
    }
}
