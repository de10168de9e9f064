"""A naive twin of every algorithm: the same integer costs and tie rules, in dense NumPy.

A label is v * width + u, so that `argmin` breaks ties in reading order. Infinity forbids.
"""

import itertools
import math

import numpy as np

INF = np.inf


def costs(pair, options):
    """The local cost of every [j, i, v, u] (paper eq. 5)."""
    difference = pair.probe.astype(int)[:, :, None, None] - pair.reference.astype(int)
    if options.distance == "l1":
        plain = np.abs(difference).sum(-1)
    else:
        plain = np.floor(np.sqrt((difference**2).sum(-1)) + 0.5).astype(int)
    total, count = context_sums(plain, options.context)
    return capped_mean(pair, options, total, count)


def capped_mean(pair, options, total, count):
    # The kernels divide by multiplying with a 16-bit reciprocal.
    mean = np.where(count == 1, total, (total + count // 2) * -(-0x10000 // count) >> 16)
    return mean.astype(float) if options.tau is None else np.minimum(mean, round(options.tau * pair.scale))


def least_costs(pair, options, j, rows):
    """A lower bound [i, v, u] on some probe rows from j on, for a context of 5."""
    exact, height = costs(pair, options), len(pair.reference)
    plain = costs(pair, options.model_copy(update={"context": 1, "tau": None})).astype(int)
    least = np.full(exact.shape[1:], INF)
    for k, v in np.ndindex(rows, height):
        least[:, max(0, v - k)] = np.minimum(least[:, max(0, v - k)], exact[j + k, :, v])
    for v in range(2, height - rows - 1 if 2 <= j < len(plain) - rows - 1 else 0):
        tall = np.min([sum(plain[j + y, :, v + y] for y in range(k - 2, k + 3)) for k in range(rows)], 0)
        total, count = context_sums(tall[None, :, None], 5)
        least[:, v] = capped_mean(pair, options, total, 5 * count)[0, :, 0]
    return least


def context_sums(plain, context):
    """Sum distances over the offsets that stay inside both grids, and count those."""
    padded, inside = np.pad(plain, context // 2), np.pad(np.ones(plain.shape, int), context // 2)
    total = count = 0
    for y, x in np.ndindex(context, context):
        window = tuple(slice(at, at + size) for at, size in zip((y, x, y, x), plain.shape, strict=True))
        total, count = total + padded[window], count + inside[window]
    return total, count


def size_of(options, du, dv):
    du, dv = np.abs(du), np.abs(dv)
    sizes = {"none": 0 * (du + dv), "l1": du + dv, "euclidean": np.hypot(du, dv), "squared": du**2 + dv**2}
    return sizes[options.penalty_kind]


def price(pair, options, du, dv):
    return np.rint(options.penalty * pair.scale * size_of(options, du, dv))


def allowed(options, along, across):
    """Whether a neighbour may lie this far on in its own direction, and this far to the side."""
    longest = options.skips + 1
    if options.constraints == "monotone":
        return (along >= 0) & (along <= longest) & (np.abs(across) <= 1)
    if options.constraints == "general":
        return (np.abs(along) <= longest) & (np.abs(across) <= longest)
    return np.ones(np.broadcast(along, across).shape, bool)


def labels(pair):
    v, u = np.indices(pair.reference.shape[:2])
    return u.ravel(), v.ravel()


def step_tables(pair, options):
    """T_h and T_v, indexed [label before, label after]."""
    du, dv = (axis - axis[:, None] for axis in labels(pair))
    return (
        np.where(allowed(options, du, dv), price(pair, options, du - 1, dv), INF),
        np.where(allowed(options, dv, du), price(pair, options, du, dv - 1), INF),
    )


def flat_costs(pair, options):
    return costs(pair, options).reshape(*pair.probe.shape[:2], -1).astype(float)


def to_mapping(pair, chosen):
    return np.stack([axis[np.asarray(chosen)] for axis in labels(pair)], -1)


def to_labels(pair, mapping):
    return mapping[..., 1] * pair.reference.shape[1] + mapping[..., 0]


def deviations(mapping):
    """The (du, dv) by which each pair of neighbours departs from the undistorted step."""
    both = np.diff(mapping, axis=1) - (1, 0), np.diff(mapping, axis=0) - (0, 1)
    return np.concatenate([steps.reshape(-1, 2) for steps in both]).T


def data_term(d, mapping):
    return d[*np.indices(mapping.shape[:2]), mapping[..., 1], mapping[..., 0]].sum()


def energy(pair, options, mapping):
    """Paper eq. 2."""
    return data_term(costs(pair, options), mapping) + price(pair, options, *deviations(mapping)).sum()


def home(pair):
    """The reference position under each probe pixel's centre."""
    (rows, columns), (height, width) = pair.probe.shape[:2], pair.reference.shape[:2]
    return np.array(
        [
            [
                (math.floor((i + 0.5) * width / columns), math.floor((j + 0.5) * height / rows))
                for i in range(columns)
            ]
            for j in range(rows)
        ]
    )


def offsets(pair, anchors):
    u, v = labels(pair)
    return u - anchors[..., :1], v - anchors[..., 1:]


def ranged_costs(pair, options):
    du, dv = offsets(pair, home(pair))
    return np.where(np.maximum(abs(du), abs(dv)) <= options.warp_range, flat_costs(pair, options), INF)


def relax(previous, table):
    return (previous[:, None] + table).min(0)


def best_path(chain, table, last=None):
    """The cost and the labels of a chain's cheapest path."""
    totals = [chain[0]]
    for local in chain[1:]:
        totals.append(local + relax(totals[-1], table))
    path = [totals[-1].argmin() if last is None else last]
    for total in totals[-2::-1]:
        path.append((total + table[:, path[-1]]).argmin())
    return totals[-1][path[0]], path[::-1]


def rigid(pair, options):
    return data_term(costs(pair, options), home(pair)), home(pair)


def zow(pair, options):
    d = ranged_costs(pair, options) + price(pair, options, *offsets(pair, home(pair)))
    return d.min(-1).sum(), to_mapping(pair, d.argmin(-1))


def _trees(pair, options, d):
    across, down = step_tables(pair, options)
    rows, columns, _ = d.shape
    left, right = np.zeros_like(d), np.zeros_like(d)
    for j, i in itertools.product(range(rows), range(1, columns)):
        left[j, i] = relax(d[j, i - 1] + left[j, i - 1], across)
        right[j, -1 - i] = relax(d[j, -i] + right[j, -i], across.T)
    totals, paths = zip(*(best_path((d + left + right)[:, i], down) for i in range(columns)), strict=True)
    mapping = to_mapping(pair, np.transpose(paths))
    return (energy(pair, options, mapping), mapping) if max(totals) < INF else None


def ctsdp(pair, options):
    return _trees(pair, options, flat_costs(pair, options))


def tsdp_w(pair, options):
    return _trees(pair, options, ranged_costs(pair, options))


def itsdp(pair, options):
    result = ctsdp(pair, options)
    for _ in range(options.iterations):
        d = flat_costs(pair, options)
        du, dv = offsets(pair, result[1][:-1])
        d[1:] += price(pair, options, du, dv - 1)
        result = _trees(pair, options, d)
    return result


def _strip(pair, options, column, centre):
    """The score and the (u, v) of one probe column, [j, v, u], in the strip around `centre`."""
    _, height, width = column.shape
    near = [u for u in range(width) if abs(u - centre) <= options.strip_width // 2]
    u, v = np.repeat(near, height), np.tile(range(height), len(near))
    du, dv = u - u[:, None], v - v[:, None]
    table = np.where(allowed(options, dv, du), price(pair, options, du, dv - 1), INF)
    beside = np.array([centre, max(centre - 1, 0), min(centre + 1, width - 1)])
    chain = column[:, :, beside].min(-1) if options.deviation else column[:, v, u]
    chain = chain + price(pair, options, u - centre, 0)
    if options.boundary:
        chain[0, v > 0] = INF
    score, path = best_path(chain, table, height - 1 if options.boundary else None)
    u, v = u[path], v[path]
    if options.deviation:
        u = beside[column[np.arange(len(v)), v][:, beside].argmin(-1)]
    return score, np.stack([u, v], -1)


def pseudo_2d(pair, options):
    d = costs(pair, options)
    rows, columns, _, width = d.shape
    strips = [[_strip(pair, options, d[:, i], centre) for centre in range(width)] for i in range(columns)]
    scores = np.array([[score for score, _ in row] for row in strips])
    du = np.arange(width) - np.arange(width)[:, None]
    table = np.where(allowed(options, du, 0), rows * price(pair, options, du - 1, 0), INF)
    if options.boundary:
        scores[0, 1:] = INF
    total, centres = best_path(scores, table, width - 1 if options.boundary else None)
    mapping = np.stack([row[centre][1] for row, centre in zip(strips, centres, strict=True)], 1)
    return (total, mapping) if total < INF else None


def ctrws(pair, options):
    """Also returns the lower bound."""
    d, (across, down) = flat_costs(pair, options), step_tables(pair, options)
    pixels = list(np.ndindex(d.shape[:2]))
    into = {(p, q): np.zeros(d.shape[2]) for p in pixels for q in _neighbours(p)}  # the message from q to p
    best = INF, None
    for _ in range(options.iterations):
        for way in (1, -1):
            bound = 0
            for j, i in pixels[::way]:
                belief = d[j, i] + sum(into[(j, i), q] for q in _neighbours((j, i)))
                chains = ((j, i + way), belief // 2, across), ((j + way, i), belief - belief // 2, down)
                for target, half, table in chains:
                    if target in pixels:
                        half = relax(half - into[(j, i), target], table if way == 1 else table.T)
                        into[target, (j, i)] = half - half.min()
                    bound += half.min()
        chosen = np.zeros(d.shape[:2], int)
        for j, i in pixels:
            total = d[j, i] + into[(j, i), (j, i + 1)] + into[(j, i), (j + 1, i)]
            total = total + (across[chosen[j, i - 1]] if i else 0) + (down[chosen[j - 1, i]] if j else 0)
            chosen[j, i] = total.argmin()
        mapping = to_mapping(pair, chosen)
        best = min(best, (energy(pair, options, mapping), mapping), key=lambda result: result[0])
        if bound >= best[0]:
            break
    return *best, bound


def _neighbours(pixel):
    j, i = pixel
    return (j, i - 1), (j, i + 1), (j - 1, i), (j + 1, i)


def beam_2dw(pair, options):
    d, (across, down), (u, v) = flat_costs(pair, options), step_tables(pair, options), labels(pair)
    rows, columns, _ = d.shape
    beam = [(0, ())]
    for j, i in np.ndindex(rows, columns):
        local = d[j, i]
        if options.boundary:
            within = (u <= 2 * i) & (u[-1] - u <= 2 * (columns - 1 - i))
            local = np.where(within & (v <= 2 * j) & (v[-1] - v <= 2 * (rows - 1 - j)), local, INF)
        offers = []
        for so_far, path in beam:
            totals = so_far + local + (across[path[-1]] if i else 0) + (down[path[-columns]] if j else 0)
            offers += [(totals[label], (*path, label)) for label in np.flatnonzero(totals < INF)]
        frontiers = {}
        for offer in sorted(offers, key=lambda offer: offer[0]):
            frontiers.setdefault(offer[1][-columns:], offer)
        beam = list(frontiers.values())[: options.beam_width]
    return (beam[0][0], to_mapping(pair, np.reshape(beam[0][1], (rows, columns)))) if beam else None


TWINS = {
    "rigid": rigid,
    "zow": zow,
    "p2dhmm": pseudo_2d,
    "p2dw": pseudo_2d,
    "p2dw-fose": pseudo_2d,
    "tsdp-w": tsdp_w,
    "ctsdp": ctsdp,
    "itsdp": itsdp,
    "ctrws": ctrws,
    "beam-2dw": beam_2dw,
}
"""Each returns the energy and the mapping, or None where the constraints cannot be met."""
