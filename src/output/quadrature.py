def _quadrature(formula: "object", values: "dict[object, float]", far_ends: "dict[object, float]") -> "float":
    """A formula's value, or an ArithmeticError where that cannot be had to about five digits.

    A number is kept as (value ± error) * exp(scale). So nothing overflows, a peak shows from afar, and cancellation
    is seen. A range is cut into two arms, each measured by the logarithm of the distance from its anchor.
    """
    # The module's symbols may hide these names.
    from builtins import (  # noqa: UP029
        ArithmeticError,
        abs,
        any,
        dict,
        float,
        int,
        isinstance,
        len,
        list,
        map,
        range,
        set,
        str,
        tuple,
        zip,
    )
    from collections.abc import Callable, Iterator, Sequence
    from functools import cache, reduce
    from typing import Any, NamedTuple, TypeAlias, cast

    import numpy as np
    import sympy as sp
    from scipy import special

    Array: TypeAlias = Any  # a float or an array of them, which broadcast together
    Function: TypeAlias = Callable[..., Any]

    class Number(NamedTuple):
        value: Array
        error: Array = 0.0
        scale: Array = 0.0

    Known: TypeAlias = dict[sp.Basic, Number]
    eps, zero_scale = 2.0**-53, -1e300
    steps = np.array([0, 1.5, 3, 6, 10, 16, 25, 40, 70, 130, 300, 700])
    # The Clenshaw-Curtis rule on (0, 1), and the last Chebyshev coefficients for its error.
    order = np.arange(21)
    nodes = (1 - np.cos(order * np.pi / 20)) / 2
    to_series = np.linalg.inv(np.cos(np.outer(order * np.pi / 20, order)))
    weights, last_terms = 1 / (1 - order[::2] ** 2) @ to_series[::2], to_series[-3:].T / 8

    def relative(a: Number) -> Array:
        return a.error / (abs(a.value) + 1e-308)

    def plain(a: Number) -> Number:
        return Number(a.value * np.exp(a.scale), a.error * np.exp(a.scale))

    def add(a: Number, b: Number) -> Number:
        if np.ndim(a.scale) or np.ndim(b.scale) or a.scale != b.scale:
            scales = [np.where(abs(n.value) + n.error == 0, zero_scale, n.scale) for n in (a, b)]
            top = np.maximum(*scales)
            a, b = (plain(n._replace(scale=own - top))._replace(scale=top) for n, own in zip((a, b), scales))
        total = a.value + b.value
        return Number(total, a.error + b.error + eps * abs(total), a.scale)

    def times(a: Number, b: Number) -> Number:
        product = a.value * b.value
        error = (abs(a.value) + a.error) * b.error + abs(b.value) * a.error + eps * abs(product)
        return Number(product, error, a.scale + b.scale)

    def exp(a: Number, sign: Array = 1.0) -> Number:
        a = plain(a)
        is_zero = a.value < -1e250
        return Number(*(np.where(is_zero, 0.0, own) for own in (sign, a.error + eps, a.value)))

    def log(a: Number) -> Number:
        value = np.log(a.value) + a.scale
        return Number(value, relative(a) + eps * abs(value))

    def power(a: Number, p: Number) -> Number:
        if np.ndim(p.value) == 0 and p.scale == 0 and p.value in range(-8, 9):
            value = a.value**p.value
            # A base that cancels to 0 keeps its error.
            error = abs(value) * (abs(p.value) * relative(a) + eps) + (a.error**p.value if p.value > 1 else 0)
            return Number(value, error, a.scale * p.value)
        return exp(times(p, log(a._replace(value=abs(a.value)))), np.where(a.value < 0, -1.0, 1.0) ** plain(p).value)

    def call(function: Function, *arguments: Number) -> Number:
        arguments = tuple(map(plain, arguments))
        value = function(*(a.value for a in arguments))
        return Number(value, abs(function(*(a.value + a.error for a in arguments)) - value) + eps * abs(value))

    def cosh(a: Number) -> Number:
        return exp(call(lambda x: np.logaddexp(x, -x) - np.log(2), a))

    operations: dict[object, Any] = {
        sp.Add: lambda *terms: reduce(add, terms),
        sp.Mul: lambda *factors: reduce(times, factors),
        sp.Pow: power,
        sp.exp: exp,
        sp.log: log,
        sp.Abs: lambda a: a._replace(value=abs(a.value)),
        sp.sign: lambda a: Number(np.sign(a.value)),
        # SymPy brings these in where it cannot tell that a part is real.
        sp.conjugate: lambda a: a,
        sp.re: lambda a: a,
        sp.im: lambda a: Number(np.float64(0)),
        sp.arg: lambda a: Number(np.pi * (a.value < 0)),
        sp.Max: lambda a, b: call(np.maximum, a, b),
        sp.cosh: cosh,
        sp.sinh: lambda a: times(call(np.tanh, a), cosh(a)),
        sp.gamma: lambda a: exp(call(special.gammaln, a), special.gammasgn(plain(a).value)),
        sp.erfc: lambda a: exp(call(lambda x: special.log_ndtr(-x * np.sqrt(2)) + np.log(2), a)),
    }

    @cache
    def in_scipy(function: Function, count: int) -> Function:
        arguments = sp.symbols(f"x:{count}")
        return cast("Function", sp.lambdify(arguments, function(*arguments), "scipy"))

    @cache
    def names(part: sp.Basic) -> set[sp.Symbol]:
        if part.is_Atom or isinstance(part, (sp.Integral, sp.Sum, sp.Lambda)):
            return set(part.free_symbols)
        return set().union(*map(names, part.args))

    @cache
    def constant(part: sp.Basic) -> Number:
        return compute(part, {})

    def walk(part: sp.Basic, known: Known) -> Number:
        """`known` has the variables of the enclosing integrals, as arrays, and gains each part that is computed."""
        if part not in known:
            if not any(name in known for name in names(part)):
                return constant(part)
            known[part] = compute(part, known)
        return known[part]

    def compute(part: sp.Basic, known: Known) -> Number:
        if part.is_Atom:
            value = np.float64(values.get(part, part))
            if part.is_Rational and part and not 1e-200 < abs(value) < 1e200:
                return exp(constant(sp.log(abs(part).evalf(20))), float(sp.sign(part)))
            return Number(value, 0.0 if part.is_Symbol or part.is_Integer or np.isinf(value) else eps * abs(value))
        if isinstance(part, sp.Integral):
            return integral(part, known)
        if isinstance(part, sp.Sum):
            return sum_of(part, known)
        if isinstance(part.args[0], sp.Lambda):
            return root(part.args[0].expr, part.args[0].variables[0], part.args[1:], known)
        arguments = [walk(argument, known) for argument in part.args]
        if part.func in operations:
            return Number(*operations[part.func](*arguments))
        return call(in_scipy(part.func, len(arguments)), *arguments)

    def integrand(body: sp.Basic, known: Known) -> Number:
        """Far in a tail, a divisor that rounds to 0 does not outweigh the scale."""
        f = walk(body, known)
        is_faint = (f.scale < -1e4) & ~np.isfinite(f.value + f.error)
        return Number(np.where(is_faint, 0, f.value), np.where(is_faint, 1, f.error), f.scale)

    def bind(
        body: sp.Basic, variable: sp.Symbol, ends: Sequence[sp.Basic], known: Known
    ) -> tuple[Array, Array, Function]:
        """The ends, with a row for each point of the enclosing integrals, and what is known at given rows and x."""
        outer = {name: known[name] for name in names(body) - {variable} if name in known}
        ends = [plain(walk(end, known)).value for end in ends]
        low, high = np.broadcast_arrays(*ends, [0], *(a.value for a in outer.values()))[:2]

        def at(rows: Array, x: Array) -> Known:
            inherited = {name: Number(a.value[rows], a.error[rows]) for name, a in outer.items()}
            return inherited | {variable: Number(x, eps * abs(x))}

        return low, high, at

    def bisect(sign_at: Function, low: Array, high: Array, rounds: int) -> tuple[Array, Array]:
        first = sign_at(low)
        for _ in range(rounds):
            middle = (low + high) / 2
            is_before = sign_at(middle) == first
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        return low, high

    def root(body: sp.Basic, variable: sp.Symbol, ends: Sequence[sp.Basic], known: Known) -> Number:
        low, high, at = bind(body, variable, ends, known)
        rows, reach = np.arange(len(low)), np.full(len(low), np.nan)

        def point(t: Array) -> Array:
            above = np.where(np.isinf(high), low + np.exp(t), low + (high - low) * special.expit(t))
            return np.where(np.isinf(low), np.where(np.isinf(high), np.sinh(t), high - np.exp(-t)), above)

        def sign_at(t: Array) -> Array:
            return np.sign(walk(body, at(rows, point(t))).value + 0 * rows)

        for step in steps[:0:-1]:
            reach[sign_at(step) * sign_at(-step) < 0] = step
        low_x, high_x = map(point, bisect(sign_at, -reach, reach, 64))
        return Number(low_x, abs(high_x - low_x) + eps * abs(low_x))

    def sum_of(part: sp.Basic, known: Known) -> Number:
        """Ever more terms, until the last of them are negligible."""
        *inner, (variable, *ends) = part.limits
        body = sp.Sum(part.function, *inner) if inner else part.function
        low, high, at = bind(body, variable, ends, known)
        for count in 4 ** np.arange(3, 10):
            k = low[:, None] + np.arange(count)
            f = walk(body, at(np.repeat(np.arange(len(low)), count), k.ravel()))
            value, error, scale = (
                np.where(k > high[:, None], past, np.broadcast_to(own, k.size).reshape(k.shape))
                for own, past in zip(f, (0, 0, zero_scale))
            )
            value, error, _ = plain(Number(value, error, scale - scale.max(1, keepdims=True)))
            size = abs(value).sum(1)
            if np.all(is_done := abs(value[:, -16:]).sum(1) <= 1e-20 * size):
                break
        result = Number(np.where(is_done, value.sum(1), np.nan), error.sum(1) + eps * size, scale.max(1))
        return result if known else Number(*(own[0] for own in result))

    def integral(part: sp.Basic, known: Known) -> Number:
        *inner, (variable, *ends) = part.limits
        body = sp.Integral(part.function, *inner) if inner else part.function
        low, high, at = bind(body, variable, ends, known)
        rows = np.arange(len(low))
        result, size = between(body, variable, at, rows, low, high)
        if part in far_ends and np.any(cancels := ~(abs(result.value) > 1e-2 * size)):
            rows = rows[cancels]
            other, other_size = between(body, variable, at, rows, np.full(len(rows), float(far_ends[part])), high[rows])
            is_better = np.log(other.error) + other.scale < np.fmin(np.log(result.error) + result.scale, np.inf)[rows]
            for own, better in zip([*result, size], [*other, other_size]):
                own[rows[is_better]] = better[is_better]
        if known:
            result.value[result.error > size] = np.nan
            return result
        if not result.error[0] <= 1e-5 * size[0]:
            doubtful.append(part)
        return Number(*(own[0] for own in result))

    def between(
        body: sp.Basic, variable: sp.Symbol, at: Function, rows: Array, start: Array, end: Array
    ) -> tuple[Number, Array]:
        """The integrals, and on their scale those of the absolute value."""
        low, high = np.minimum(start, end), np.maximum(start, end)
        # Off the middle, where a symmetric integrand may be 0 / 0.
        lengths = np.concatenate([0.4871 * (high - low), 0.5129 * (high - low)])
        anchors = np.concatenate([low, high])
        directions = np.repeat([1.0, -1.0], len(rows))
        is_line, is_absent = np.tile(np.isinf(low) & np.isinf(high), 2), np.isinf(anchors)
        anchors[is_absent], lengths[is_absent & ~is_line] = 0, 0
        found = np.zeros((4, len(anchors)))
        found[:, np.isnan(lengths)] = np.nan
        present = np.flatnonzero(lengths > 0)
        for first in range(0, len(present), 256):
            own = present[first : first + 256]

            def on_arms(arm: Array, distance: Array, own: Array = own) -> Known:
                return dict(at(rows[own[arm] % len(rows)], anchors[own[arm]] + directions[own[arm]] * distance))

            found[:, own] = refine(body, on_arms, *survey(body, variable, on_arms, np.log(lengths[own])))
        total = add(*(Number(*half[:3]) for half in np.split(found, 2, axis=1)))
        size = np.where(found[3] == 0, 0, found[3] * np.exp(found[2] - np.tile(total.scale, 2))).reshape(2, -1).sum(0)
        return total._replace(value=total.value * np.sign(end - start)), size

    @cache
    def parts(body: sp.Basic, variable: sp.Symbol) -> list[sp.Basic]:
        """Those that vary, outside any inner integral or root."""
        if variable not in names(body) or isinstance(body, (sp.Integral, sp.Sum, sp.Lambda)):
            return []
        return list({body: 0, **{part: 0 for argument in body.args for part in parts(argument, variable)}})

    def guides(body: sp.Basic, variable: sp.Symbol, known: Known) -> Iterator[tuple[Array, Array]]:
        """Functions, each with its noise, that peak where a term takes the lead, a divisor is least, or a step is."""
        for part in parts(body, variable):
            own, arguments = (
                known[part],
                [walk(argument, known) for argument in part.args if not isinstance(argument, sp.Lambda)],
            )
            if part.is_Add and np.ndim(own.scale):
                yield from ((a.scale - own.scale, relative(a) + relative(own)) for a in arguments)
            elif part.is_Pow and part.base.is_Add and not part.exp.is_positive:
                yield -np.log(abs(arguments[0].value)) - arguments[0].scale, relative(arguments[0])
            elif part.func in (sp.erf, sp.erfc, sp.tanh, sp.atan, sp.sign, sp.Abs):
                yield -abs(plain(arguments[0]).value), plain(arguments[0]).error

    def by_arm(function: np.ufunc, start: Array, arm: Array, numbers: Array, count: int) -> Array:
        result = np.full(count, start)
        function.at(result, arm, numbers)
        return result

    def survey(body: sp.Basic, variable: sp.Symbol, on_arms: Function, tops: Array) -> tuple[Array, ...]:
        """Panels that hold each arm's mass with no peak or kink inside, the arm's scale, and the mass out of reach."""
        count, kinks = len(tops), [part.args[0] for part in parts(body, variable) if part.func in (sp.Abs, sp.sign)]
        is_nested = body.has(sp.Integral)

        def look(arm: Array, t: Array) -> Array:
            known = on_arms(arm, np.exp(t))
            f = integrand(body, known)
            height = np.log(abs(f.value) + f.error) + f.scale + t
            # Far below the peak a rough logarithm will do.
            is_sound = (height == -np.inf) | (np.isfinite(height) & (relative(f) < 0.1 + 1e-6 * abs(f.scale)))
            whole = np.where(height < np.inf, height, -np.inf), np.fmin(relative(f), 1e300) * (height > -np.inf)
            # Cancellation blurs a logarithm far less than rounding in an exponent, or an inner integral, can.
            blur: Array = reduce(
                np.fmax, [known[part].error for part in parts(body, variable) if part.func == sp.exp], 0
            )
            most = np.inf if is_nested else blur + 3
            pairs = [(level, np.fmin(noise, most)) for level, noise in [whole, *guides(body, variable, known)]]
            blur = np.where(is_sound, 0, np.fmin(relative(f), blur))
            signs = [np.sign(known[kink].value) for kink in kinks]
            return np.array(
                np.broadcast_arrays(arm, t, is_sound, blur, *signs, *(own for pair in pairs for own in pair))
            )

        # A finite arm is seen a little past its top, so that a peak there has two sides.
        grid = [np.r_[-steps[:0:-1], steps] + 0.1 if top == np.inf else top - np.r_[steps[::-1], -0.3] for top in tops]
        table = look(np.repeat(np.arange(count), list(map(len, grid))), np.concatenate(grid))
        finished, first_guide = [], 4 + len(kinks)
        for turn in range(40):
            table = table[:, np.lexsort(table[1::-1])]
            arm, t, is_sound = table[0].astype("int"), table[1], table[2] > 0
            level, noise = table[first_guide::2], table[first_guide + 1 :: 2]
            is_cell, rise = arm[1:] == arm[:-1], np.diff(level)
            is_steep = (abs(rise) > 4 + 2 * (noise[:, 1:] + noise[:, :-1])) & np.isfinite(rise)
            is_steep[0] |= np.isinf(rise[0]) & is_sound[1:] & is_sound[:-1] & (np.diff(t) > 1e-3)
            is_steep[1:] &= abs(t[1:]) < 150
            is_peak = ((rise[:, :-1] >= 0) & (rise[:, 1:] <= 0) & (is_steep[:, :-1] | is_steep[:, 1:])).any(0)
            is_peak &= is_cell[:-1] & is_cell[1:]
            matters = is_sound & (
                level[0] > by_arm(np.maximum, -np.inf, arm[is_sound], level[0, is_sound], count)[arm] - 30
            )
            is_edge = (matters[1:] | matters[:-1]) & (is_sound[1:] != is_sound[:-1]) & (np.diff(t) > 0.01) & is_cell
            splits = (np.r_[is_peak, False] | np.r_[False, is_peak] | is_edge) & (np.diff(t) > 1e-14 * (1 + abs(t[1:])))
            cells = np.flatnonzero(splits & (np.bincount(arm)[arm[1:]] < 5000) & (turn < 39))
            goes_on = np.isin(arm, arm[cells])
            finished.append(table[: first_guide + 1, ~goes_on])
            if not len(cells):
                break
            inside = t[cells, None] + np.diff(t)[cells, None] * [0.25, 0.5, 0.75]
            table = np.hstack([table[:, goes_on], look(np.repeat(arm[cells], 3), inside.ravel())])

        table = np.hstack(finished)
        table = table[:, table[1] <= tops[table[0].astype("int")]]
        # What is unsound at an arm's ends is left out, and judged by the last point before it. An arm of noise is kept.
        arm, t, is_sound = table[0].astype("int"), table[1], table[2] > 0
        is_sound |= (np.bincount(arm, is_sound) < 2)[arm] & np.isfinite(table[-1])
        first = by_arm(np.minimum, np.inf, arm[is_sound], t[is_sound], count)
        last = by_arm(np.maximum, -np.inf, arm[is_sound], t[is_sound], count)
        is_unseen = ~(first < last) | (np.bincount(arm, minlength=count) >= 4900)
        table = table[:, (first[arm] <= t) & (t <= last[arm])]
        arm, t, height = table[0].astype("int"), table[1], table[-1]
        width = np.where(arm[1:] == arm[:-1], np.log(np.diff(t)), -np.inf)
        scale = by_arm(np.maximum, zero_scale, arm, height, count)
        least = by_arm(np.maximum, zero_scale, arm[1:], np.minimum(height[1:], height[:-1]) + width, count)
        is_end = ((t == first[arm]) | (t == last[arm])) & (t != tops[arm])
        # A peak whose very logarithm is lost to rounding may hold anything.
        is_top = np.r_[False, (height[1:-1] > height[:-2]) & (height[1:-1] >= height[2:]), False] & ~is_end
        is_unseen[arm[is_top & (table[3] > 0.1) & (height + table[3] > scale[arm] - 30)]] = True
        beyond = np.where(is_unseen, np.nan, np.bincount(arm, 30 * is_end * np.exp(height - scale[arm]), count))
        cells = np.flatnonzero(np.maximum(height[1:], height[:-1]) + width > least[arm[1:]] - 30)
        arm, low, high = arm[cells], t[cells], t[cells + 1]
        for kink, sign in zip(kinks, table[4:]):
            if len(cut := np.flatnonzero(sign[cells] * sign[cells + 1] < 0)):

                def sign_at(t: Array, kink: sp.Basic = kink, arm: Array = arm[cut]) -> Array:
                    return np.sign(walk(kink, on_arms(arm, np.exp(t))).value)

                before, after = bisect(sign_at, low[cut], high[cut], 42)
                arm, low, high = np.r_[arm, arm[cut]], np.r_[low, after], np.r_[high, high[cut]]
                high[cut] = before
        return arm, low, high, scale, beyond

    def refine(
        body: sp.Basic, on_arms: Function, arm: Array, low: Array, high: Array, scale: Array, error: Array
    ) -> tuple[Array, ...]:
        """Halves the panels until they are smooth. Gives each arm's value, error, scale and size."""
        count, value, size = len(scale), 0 * scale, 0 * scale
        for turn in range(48):
            if not len(arm):
                break
            width = high - low
            distance = (np.exp(low)[:, None] * np.exp(width[:, None] * nodes)).ravel()
            each = np.repeat(arm, len(nodes))
            f = integrand(body, on_arms(each, distance))
            factor = np.exp(np.minimum(f.scale - scale[each] + np.log(distance), 709))
            y, noise = ((own * factor).reshape(len(arm), -1) for own in f[:2])
            is_lost = ~np.isfinite(y + noise)
            y[is_lost] = noise[is_lost] = 0
            area, extent, noise = (own @ weights * width for own in (y, abs(y), noise))
            rough = np.where(is_lost.any(1), extent, abs(y @ last_terms).sum(1) * width)
            goal = np.where(is_lost.any(1), 1e-7, 1e-12) * (size + np.bincount(arm, extent, count))[arm]
            splits = rough > np.maximum(goal, noise)
            splits &= (np.bincount(arm)[arm] < 2000) & (turn < 47)
            rough[is_lost.all(1)] = np.nan
            # The noise is a bound at each point, and most of it averages out.
            value, size, error = (
                total + np.bincount(arm[~splits], own[~splits], count)
                for total, own in ((value, area), (size, extent), (error, rough + noise / 30))
            )
            middle = (low + high)[splits] / 2
            arm, low, high = np.tile(arm[splits], 2), np.r_[low[splits], middle], np.r_[middle, high[splits]]
        return value, error, scale, size

    whole = sp.sympify(formula)
    doubtful: list[sp.Basic] = []
    if missing := names(whole) - values.keys():
        raise TypeError(f"no value is given for {', '.join(map(str, missing))}")
    with np.errstate(all="ignore"):
        result = plain(constant(whole))
    # An integral with no digits of its own must not matter, or else leave nothing but rounding noise.
    size = abs(result.value)
    if not (result.error <= 1e-5 * np.maximum(size, not doubtful) < np.inf or size <= result.error <= 1e-9):
        raise ArithmeticError(f"the formula is undefined, diverges, or is lost to rounding, at {values}")
    return float(result.value)
