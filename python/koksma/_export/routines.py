"""The logic of exported code that all models share, for every language.

It is never run as Python. Names in capitals are constants and tables of the model, or stand for
the fragment of that name. `program` lists what the notation allows.

Centers come in blocks of LANES. Every inner loop runs over one block, without a branch or a sum
across it, so that compilers vectorize it under strict floating-point rules. Nothing depends on
those rules either: the code also survives fast-math.
"""

_ROUTINES = """
def batch(n: Count, x: In, out: Out):
    sums: Real[GROUP, K, LANES]
    LOCALS
    for first in range(0, n, GROUP):
        points: Index = n - first
        if points > GROUP:
            points = GROUP
        for p in range(points):
            SCALE_POINT
            for k in range(K):
                for i in range(LANES):
                    sums[p, k, i] = 0.0
        for b in range(BLOCKS):
            for p in range(points):
                VALUES
                for k in range(K):
                    for i in range(LANES):
                        sums[p, k, i] += WEIGHTS[b, k, i] * ATOM
        for p in range(points):
            for k in range(K):
                total = 0.0
                for i in range(LANES // 4):
                    total += (sums[p, k, i] + sums[p, k, i + LANES // 4]) + (
                        sums[p, k, i + LANES // 2] + sums[p, k, i + 3 * LANES // 4]
                    )
                total += OFFSETS[k]
                if HAS_LOW:
                    total = max(total, LOW)
                if HAS_HIGH:
                    total = min(total, HIGH)
                out[(first + p) * K + k] = total + faults[p]

if K == 1:
    def value(x: In[D]) -> Real:
        out: Real[1]
        batch(1, x, out)
        return out[0]
else:
    def value(x: In[D], out: Out[K]):
        batch(1, x, out)

def gradient(x: In[D], out: Out[K * D]):
    sums: Real[D, LANES]
    levels: Real[K]
    LOCALS
    first: Index = 0
    p: Index = 0
    SCALE_POINT
    if HAS_LOW or HAS_HIGH:
        batch(1, x, levels)
    for k in range(K):
        for j in range(D):
            for i in range(LANES):
                sums[j, i] = 0.0
        for b in range(BLOCKS):
            FACTORS
            for i in range(LANES):
                v[i] *= WEIGHTS[b, k, i]
            for j in range(D):
                ADD_DERIVATIVES
        for j in range(D):
            total = 0.0
            for i in range(LANES):
                total += sums[j, i]
            if HAS_LOW:
                if levels[k] <= LOW:
                    total = 0.0
            if HAS_HIGH:
                if levels[k] >= HIGH:
                    total = 0.0
            if WARPED:
                WARP_SLOPE
            out[k * D + j] = total * SCALES[j] + faults[p]

def check() -> Count:
    x: Real[D]
    levels: Real[K]
    slopes: Real[K * D]
    misses: Count = CHECKS * K * (D + 1)
    for p in range(CHECKS):
        for j in range(D):
            x[j] = CHECK_POINTS[p, j]
        batch(1, x, levels)
        gradient(x, slopes)
        for k in range(K):
            if abs(levels[k] - CHECK_VALUES[p, k]) <= VALUE_TOLERANCES[k]:
                misses -= 1
            for j in range(D):
                if abs(slopes[k * D + j] - CHECK_SLOPES[p, k, j]) <= SLOPE_TOLERANCES[k, j]:
                    misses -= 1
    return misses
"""

SHARED = {
    "ROUTINES": _ROUTINES,
    "LOCALS": """
        z: Real[GROUP, D]
        faults: Real[GROUP]
        halves: Real[GROUP]
        u: Real[LANES]
        t: Real[LANES]
        e: Real[LANES]
        v: Real[LANES]
    """,
    # Puts point p in z, in the units of CENTERS. Its fault is 0, or NaN if it is not finite.
    "SCALE_POINT": """
        faults[p] = 0.0
        if BY_PRODUCTS:
            halves[p] = 0.0
        for j in range(D):
            a = x[(first + p) * D + j]
            faults[p] += a - a
            if WARPED:
                WARP
            a = (a - ORIGIN[j]) * SCALES[j]
            a = max(a, -FARTHEST)
            z[p, j] = min(a, FARTHEST)
            if BY_PRODUCTS:
                halves[p] += 0.5 * z[p, j] * z[p, j]
    """,
    # As in cpp/koksma/warp.h.
    "WARP": """
        if STRENGTHS[j] > 0.0:
            a = (a - STEEP_ENDS[j]) / SPANS[j]
            if a < 0.0:
                a -= OVERSHOOT * (1.0 - OVERSHOOT / (OVERSHOOT - EXCESSES[j] * a))
            elif a > 1.0:
                a = 1.0 + (a - 1.0) * (GAINS[j] / STRENGTHS[j] / (1.0 + GAINS[j]))
            else:
                a *= GAINS[j]
                a = log1p(a) / STRENGTHS[j]
            a = STEEP_ENDS[j] + SPANS[j] * a
    """,
    "WARP_SLOPE": """
        if STRENGTHS[j] > 0.0:
            s = (x[j] - STEEP_ENDS[j]) / SPANS[j]
            if s < 0.0:
                s = OVERSHOOT / (OVERSHOOT - EXCESSES[j] * s)
                total *= 1.0 + EXCESSES[j] * s * s
            else:
                s = min(s, 1.0)
                total *= GAINS[j] / STRENGTHS[j] / (1.0 + GAINS[j] * s)
    """,
    "STEP": "CENTERS[b, j, i] - z[p, j]",
    # Sums ADD_AXIS into u, four axes to a pass. BY_PRODUCTS is as in cpp/koksma/expansion.h.
    "SUM_OVER_AXES": """
        for i in range(LANES):
            if BY_PRODUCTS:
                total = HALF_SQUARES[b, 0, i] + halves[p]
            else:
                total = 0.0
            for j in range((D - 1) % 4 + 1):
                ADD_AXIS
            u[i] = total
        if D > 4:
            for start in range((D - 1) % 4 + 1, D, 4):
                for i in range(LANES):
                    total = u[i]
                    for axis in range(4):
                        j = start + axis
                        ADD_AXIS
                    u[i] = total
        if BY_PRODUCTS:
            for i in range(LANES):
                u[i] = 2.0 * abs(u[i])
    """,
    "ATOM": "v[i]",
    # Sets t to DECAY, which is not negative, and e to 2^-t. From t = 1023, e is exactly 0.
    "HALF_POWERS": """
        for i in range(LANES):
            s = DECAY
            t[i] = min(s, 1023.0)
        for i in range(LANES):
            whole: Count = int(t[i] + 0.5)
            s = float(whole) - t[i]
            e[i] = POWER_OF_TWO * from_bits(widen(1023 - whole) << 52)
    """,
}
