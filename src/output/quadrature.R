
# A formula's values, or NaN with a warning where they cannot be had to about five digits. In a formula,
# .integral(f, x, low, high) may be followed by an end up to which it would be 0, and .root(f, x, low, high) is a zero.
# .sum(f, k, low, high) runs over whole numbers, and .mean(f, x, ...) over the rows of those columns of the design.
#
# A number is kept as (value +- error) * exp(scale). So nothing overflows, a peak shows from afar, and cancellation
# is seen. A range is cut into two arms, each measured by the logarithm of the distance from its anchor.
.quadrature <- local(envir = list2env(list(.erf = .erf), parent = asNamespace("stats")), {
  eps <- 2^-53
  zero_scale <- -1e300
  steps <- c(0, 1.5, 3, 6, 10, 16, 25, 40, 70, 130, 300, 700)
  # The Clenshaw-Curtis rule on (0, 1), and the last Chebyshev coefficients for its error.
  nodes <- (1 - cos(0:20 * pi / 20)) / 2
  to_series <- solve(cos(outer(0:20 * pi / 20, 0:20)))
  weights <- c((1 / (1 - seq(0, 20, 2)^2)) %*% to_series[seq(1, 21, 2), ])
  last_terms <- t(to_series[19:21, ]) / 8

  number <- function(value, error = 0, scale = 0) list(value = value, error = error, scale = scale)
  relative <- function(a) a$error / (abs(a$value) + 1e-308)
  plain <- function(a, scale = a$scale) { weight <- exp(scale); number(a$value * weight, a$error * weight) }
  holds <- function(test) !is.na(test) & test
  unless <- function(test, x, other) replace(rep_len(x, max(length(x), length(test))), holds(test), other)

  add <- function(a, b) {
    top <- a$scale
    if (!identical(a$scale, b$scale)) {
      scales <- lapply(list(a, b), function(n) unless(abs(n$value) + n$error == 0, n$scale, zero_scale))
      top <- pmax.int(scales[[1]], scales[[2]])
      a <- plain(a, scales[[1]] - top)
      b <- plain(b, scales[[2]] - top)
    }
    total <- a$value + b$value
    number(total, a$error + b$error + eps * abs(total), top)
  }
  times <- function(a, b) {
    product <- a$value * b$value
    number(product, (abs(a$value) + a$error) * b$error + abs(b$value) * a$error + eps * abs(product), a$scale + b$scale)
  }
  exp_of <- function(a, sign = 1) {
    a <- plain(a)
    lapply(number(sign, a$error + eps, a$value), unless, test = a$value < -1e250, other = 0)
  }
  log_of <- function(a) { value <- log(a$value) + a$scale; number(value, relative(a) + eps * abs(value)) }
  abs_of <- function(a) number(abs(a$value), a$error, a$scale)
  power <- function(a, p) {
    if (length(p$value) == 1 && identical(p$scale, 0) && p$value %in% -8:8) {
      value <- if (p$value == -1) 1 / a$value else a$value^p$value
      # A base that cancels to 0 keeps its error.
      error <- abs(value) * (abs(p$value) * relative(a) + eps) + if (p$value > 1) a$error^p$value else 0
      return(number(value, error, a$scale * p$value))
    }
    exp_of(times(p, log_of(abs_of(a))), (1 - 2 * (a$value < 0))^plain(p)$value)
  }
  apply_to <- function(f, ...) {
    arguments <- lapply(list(...), plain)
    value <- do.call(f, lapply(arguments, function(a) a$value))
    number(value, abs(do.call(f, lapply(arguments, function(a) a$value + a$error)) - value) + eps * abs(value))
  }
  cosh_of <- function(a) exp_of(apply_to(function(x) abs(x) + log1p(exp(-2 * abs(x))) - log(2), a))
  operations <- list(
    `+` = add, `-` = function(a) number(-a$value, a$error, a$scale), `*` = times, `^` = power,
    sqrt = function(a) power(a, number(0.5)), exp = exp_of, log = log_of, abs = abs_of,
    sign = function(a) number(sign(a$value)), cosh = cosh_of, sinh = function(a) times(apply_to(tanh, a), cosh_of(a)),
    gamma = function(a) { x <- plain(a)$value; exp_of(apply_to(lgamma, a), (-1)^pmin(floor(x), 0)) },
    .erfc = function(a) exp_of(apply_to(function(x) pnorm(-x * sqrt(2), log.p = TRUE) + log(2), a))
  )

  # Each step of the formula as parts that know their free names. Equal parts have one key, and are computed once.
  take_apart <- function(formula) {
    seen <- new.env()
    named <- new.env()
    part <- function(op, ...) {
      text <- paste(c(op, vapply(list(...), function(one) one$key, "")), collapse = " ")
      if (is.null(seen[[text]])) {
        binds <- op %in% c(".integral", ".root", ".sum")
        names <- lapply(list(...), function(one) one$names)
        if (binds) names[1:2] <- list(setdiff(names[[1]], names[[2]]), NULL)
        own <- list(key = paste0("#", length(seen)), op = op, args = list(...), names = unique(unlist(names)), binds = binds)
        seen[[text]] <- list2env(own)
      }
      seen[[text]]
    }
    atom <- function(x) {
      list(key = if (is.name(x)) as.character(x) else sprintf("%a", x), op = "", atom = x, names = all.vars(x))
    }
    inverse <- function(a) switch(a$op,
      `*` = part("*", inverse(a$args[[1]]), inverse(a$args[[2]])),
      `^` = part("^", a$args[[1]], part("-", a$args[[2]])),
      part("^", a, atom(-1))
    )
    read <- function(x) {
      if (!is.call(x)) return(if (is.name(x) && !is.null(named[[as.character(x)]])) named[[as.character(x)]] else atom(x))
      op <- as.character(x[[1]])
      if (op == "<-") return(named[[as.character(x[[2]])]] <- read(x[[3]]))
      args <- lapply(as.list(x)[-1], read)
      if (op == "{") args
      else if (op == "(") args[[1]]
      else if (op == "/") part("*", args[[1]], inverse(args[[2]]))
      else if (op == "-" && length(args) == 2) part("+", args[[1]], part("-", args[[2]]))
      else do.call(part, c(op, args))
    }
    whole <- read(formula)
    if (identical(as.list(formula)[[1]], quote(`{`))) whole else list(whole)
  }

  # `known` has the variables of the enclosing integrals, and gains each part that is computed.
  # Its `#top` has the formula's arguments, and gains the parts that depend on nothing else.
  walk <- function(part, known) {
    if (!any(part$names %in% known$`#bound`)) known <- known$`#top`
    if (is.null(known[[part$key]])) known[[part$key]] <- compute(part, known)
    known[[part$key]]
  }
  compute <- function(part, known) {
    if (part$op == "") {
      value <- eval(part$atom, known$`#values`, baseenv())
      return(number(value, if (identical(part$key, "pi")) eps * pi else 0))
    }
    if (part$binds) return(switch(part$op, .root = root, .sum = sum_of, integral)(part, known))
    if (part$op == ".mean") return(average(part, known))
    arguments <- lapply(part$args, walk, known)
    operation <- operations[[part$op]]
    if (is.null(operation)) do.call(apply_to, c(get(part$op, mode = "function"), arguments)) else do.call(operation, arguments)
  }

  # Far in a tail, a divisor that rounds to 0 does not outweigh the scale.
  integrand <- function(body, known) {
    f <- walk(body, known)
    is_faint <- f$scale < -1e4 & !is.finite(f$value + f$error)
    number(unless(is_faint, f$value, 0), unless(is_faint, f$error, 1), f$scale)
  }

  # The ends, with a row for each point of the enclosing integrals, and what is known at given rows and x.
  bind <- function(part, known) {
    variable <- part$args[[2]]$key
    outer <- mget(setdiff(as.character(intersect(part$args[[1]]$names, known$`#bound`)), variable), known)
    ends <- lapply(part$args[-(1:2)], function(end) plain(walk(end, known))$value)
    count <- max(lengths(ends), vapply(outer, function(a) length(a$value), 0))
    at <- function(rows, x) {
      inner <- lapply(outer, function(a) number(a$value[rows], a$error[rows]))
      inner[[variable]] <- number(x, eps * abs(x))
      list2env(c(inner, list(`#bound` = names(inner), `#top` = known$`#top`)), hash = TRUE)
    }
    list(body = part$args[[1]], variable = variable, ends = lapply(ends, rep_len, count), rows = seq_len(count), at = at)
  }
  bisect <- function(sign_at, low, high, rounds) {
    first <- sign_at(low)
    for (turn in seq_len(rounds)) {
      middle <- (low + high) / 2
      is_before <- holds(sign_at(middle) == first)
      low[is_before] <- middle[is_before]
      high[!is_before] <- middle[!is_before]
    }
    list(low, high)
  }
  root <- function(part, known) {
    own <- bind(part, known)
    low <- own$ends[[1]]
    high <- own$ends[[2]]
    point <- function(t) {
      if (all(is.infinite(low))) { if (all(is.infinite(high))) sinh(t) + 0 * own$rows else high - exp(-t) }
      else if (all(is.infinite(high))) low + exp(t) else low + (high - low) * plogis(t)
    }
    sign_at <- function(t) sign(walk(own$body, own$at(own$rows, point(t)))$value)
    reach <- NaN * own$rows
    for (step in rev(steps[-1])) reach[holds(sign_at(step) * sign_at(-step) < 0)] <- step
    x <- lapply(bisect(sign_at, -reach, reach, 64), point)
    number(x[[1]], abs(x[[2]] - x[[1]]) + eps * abs(x[[1]]))
  }

  # Each distinct row has its own `known`, so that all averages share its integrals.
  average <- function(part, known) {
    term <- function(row) {
      key <- paste("#row", names(row), sprintf("%a", unlist(row)), collapse = " ")
      if (is.null(known[[key]])) known[[key]] <- start(c(row, known$`#values`), known$`#design`)
      result <- walk(part$args[[1]], known[[key]])
      if (!is.null(known[[key]]$`#doubtful`)) known$`#doubtful` <- TRUE
      result
    }
    rows <- .mapply(list, known$`#design`[vapply(part$args[-1], function(one) one$key, "")], NULL)
    times(Reduce(add, lapply(rows, term)), number(1 / length(rows), eps / length(rows)))
  }
  start <- function(values, design) {
    known <- list2env(list(`#values` = values, `#design` = design), hash = TRUE)
    known$`#top` <- known
  }

  # Ever more terms, until the last of them are negligible.
  sum_of <- function(part, known) {
    own <- bind(part, known)
    for (count in 4^(3:9)) {
      rows <- rep(own$rows, count)
      k <- own$ends[[1]][rows] + rep(seq_len(count) - 1, each = length(own$rows))
      f <- lapply(walk(own$body, own$at(rows, k)), rep_len, length(k))
      by_row <- function(x, past) matrix(replace(x, k > own$ends[[2]][rows], past), ncol = count)
      scale <- apply(by_row(f$scale, zero_scale), 1, max)
      terms <- lapply(plain(f, f$scale - scale[rows])[1:2], by_row, 0)
      size <- rowSums(abs(terms$value))
      is_done <- holds(rowSums(abs(terms$value[, count - 0:15, drop = FALSE])) <= 1e-20 * size)
      if (all(is_done)) break
    }
    number(ifelse(is_done, rowSums(terms$value), NaN), rowSums(terms$error) + eps * size, scale)
  }

  integral <- function(part, known) {
    own <- bind(part, known)
    result <- between(own, own$rows, own$ends[[1]], own$ends[[2]])
    rows <- which(!holds(abs(result[, 1]) > 1e-2 * result[, 4]))
    if (length(own$ends) == 3 && length(rows)) {
      other <- between(own, rows, own$ends[[3]][rows], own$ends[[2]][rows])
      is_better <- holds(log(other[, 2]) + other[, 3] < pmin(log(result[rows, 2]) + result[rows, 3], Inf, na.rm = TRUE))
      result[rows[is_better], ] <- other[is_better, ]
    }
    if (!is.null(known$`#bound`)) result[!holds(result[, 2] <= result[, 4]), 1] <- NaN
    else if (!holds(result[, 2] <= 1e-5 * result[, 4])) known$`#doubtful` <- TRUE
    number(result[, 1], result[, 2], result[, 3])
  }

  # For each row the value, its error, their scale, and on that scale the integral of the absolute value.
  between <- function(own, rows, start, end) {
    low <- pmin(start, end)
    high <- pmax(start, end)
    # Off the middle, where a symmetric integrand may be 0 / 0.
    spans <- c(0.4871 * (high - low), 0.5129 * (high - low))
    anchors <- c(low, high)
    directions <- rep(c(1, -1), each = length(rows))
    spans[is.infinite(anchors) & !(is.infinite(low) & is.infinite(high))] <- 0
    anchors[is.infinite(anchors)] <- 0
    found <- matrix(ifelse(is.na(spans), NaN, 0), length(spans), 4)
    present <- which(spans > 0)
    for (some in split(present, seq_along(present) %/% 256)) {
      on_arms <- function(arm, distance) own$at(c(rows, rows)[some[arm]], anchors[some[arm]] + directions[some[arm]] * distance)
      found[some, ] <- refine(own$body, on_arms, survey(own$body, own$variable, on_arms, log(spans[some])))
    }
    half <- function(side) number(found[side, 1], found[side, 2], found[side, 3])
    total <- add(half(directions > 0), half(directions < 0))
    size <- rowSums(matrix(unless(found[, 4] == 0, found[, 4] * exp(found[, 3] - total$scale), 0), ncol = 2))
    cbind(total$value * sign(end - start), total$error, total$scale, size, deparse.level = 0)
  }

  # The parts that vary, outside any inner integral or root.
  parts_of <- function(part, variable, found = new.env()) {
    if (variable %in% part$names && part$op != "" && is.null(found[[part$key]])) {
      found[[part$key]] <- part
      for (argument in if (!part$binds) part$args) parts_of(argument, variable, found)
    }
    found
  }
  # Functions, each with its noise, that peak where a term takes the lead, a divisor is least, or a step is.
  guides <- function(part, known) {
    own <- known[[part$key]]
    a <- if (!part$binds) walk(part$args[[1]], known)
    if (part$op == "+" && length(own$scale) > 1) {
      lapply(lapply(part$args, walk, known), function(a) list(a$scale - own$scale, relative(a) + relative(own)))
    } else if (part$op == "^" && part$args[[1]]$op == "+" && !(is.numeric(part$args[[2]]$atom) && part$args[[2]]$atom > 0)) {
      list(list(-log(abs(a$value)) - a$scale, relative(a)))
    } else if (part$op %in% c(".erf", ".erfc", "tanh", "atan", "sign", "abs")) {
      list(list(-abs(plain(a)$value), plain(a)$error))
    }
  }
  most <- function(arm, x, count, start = -Inf) {
    rising <- order(x, na.last = NA)
    pmax(replace(rep(start, count), arm[rising], x[rising]), start)
  }
  total <- function(arm, x, count) c(rowsum(c(x, numeric(count)), c(arm, seq_len(count))))

  # Panels that hold each arm's mass with no peak or kink inside, the arm's scale, and the mass out of reach.
  survey <- function(body, variable, on_arms, tops) {
    count <- length(tops)
    parts <- unname(as.list(parts_of(body, variable)))
    kinks <- lapply(Filter(function(part) part$op %in% c("abs", "sign"), parts), function(part) part$args[[1]])
    is_nested <- any(vapply(parts, function(part) part$op == ".integral", TRUE))
    look <- function(arm, t) {
      known <- on_arms(arm, exp(t))
      f <- integrand(body, known)
      height <- log(abs(f$value) + f$error) + f$scale + t
      # Far below the peak a rough logarithm will do.
      is_sound <- holds(height == -Inf | is.finite(height) & relative(f) < 0.1 + 1e-6 * abs(f$scale))
      whole <- list(unless(!is.finite(height), height, -Inf), pmin(relative(f), 1e300, na.rm = TRUE) * is.finite(height))
      blurs <- lapply(Filter(function(part) part$op == "exp", parts), function(part) known[[part$key]]$error)
      # Cancellation blurs a logarithm far less than rounding in an exponent, or an inner integral, can.
      blur <- do.call(pmax, c(blurs, 0, na.rm = TRUE))
      pairs <- c(list(whole), do.call(c, lapply(parts, guides, known)))
      pairs <- lapply(pairs, function(pair) cbind(pair[[1]], pmin(pair[[2]], if (!is_nested) blur + 3 else Inf, t + Inf, na.rm = TRUE)))
      signs <- lapply(kinks, function(kink) sign(walk(kink, known)$value))
      do.call(cbind, c(list(arm, t, is_sound, unless(is_sound, pmin(relative(f), blur, na.rm = TRUE), 0)), signs, pairs))
    }
    # A finite arm is seen a little past its top, so that a peak there has two sides.
    grid <- lapply(tops, function(top) if (top == Inf) c(-rev(steps[-1]), steps) + 0.1 else top - c(rev(steps), -0.3))
    table <- look(rep(seq_len(count), lengths(grid)), unlist(grid))
    levels <- seq(5 + length(kinks), ncol(table), 2)
    finished <- NULL
    for (turn in 1:40) {
      table <- table[order(table[, 1], table[, 2]), ]
      arm <- table[, 1]; t <- table[, 2]; is_sound <- table[, 3] > 0; height <- table[, levels[1]]; n <- length(t)
      is_cell <- diff(arm) == 0
      rise <- table[-1, levels, drop = FALSE] - table[-n, levels]
      is_steep <- is.finite(rise) & abs(rise) > 4 + 2 * (table[-1, levels + 1] + table[-n, levels + 1])
      is_steep[, 1] <- is_steep[, 1] | is.infinite(rise[, 1]) & is_sound[-1] & is_sound[-n] & diff(t) > 1e-3
      is_steep[abs(t[-1]) >= 150, -1] <- FALSE
      peaks <- rise[1 - n, , drop = FALSE] >= 0 & rise[-1, ] <= 0 & (is_steep[1 - n, ] | is_steep[-1, ])
      is_peak <- rowSums(peaks, na.rm = TRUE) > 0 & is_cell[1 - n] & is_cell[-1]
      matters <- is_sound & height > most(arm[is_sound], height[is_sound], count)[arm] - 30
      is_edge <- (matters[-1] | matters[-n]) & is_sound[-1] != is_sound[-n] & diff(t) > 0.01 & is_cell
      splits <- (c(is_peak, FALSE) | c(FALSE, is_peak) | is_edge) & diff(t) > 1e-14 * (1 + abs(t[-1]))
      cells <- which(splits & tabulate(arm)[arm[-1]] < 5000 & turn < 40)
      goes_on <- arm %in% arm[cells]
      finished <- rbind(finished, table[!goes_on, 1:levels[1]])
      if (!length(cells)) break
      table <- rbind(table[goes_on, ], look(rep(arm[cells], 3), c(t[cells] + diff(t)[cells] %o% c(0.25, 0.5, 0.75))))
    }

    table <- finished[finished[, 2] <= tops[finished[, 1]], ]
    # What is unsound at an arm's ends is left out, and judged by the last point before it. An arm of noise is kept.
    arm <- table[, 1]; t <- table[, 2]; is_sound <- table[, 3] > 0
    is_sound <- is_sound | (tabulate(arm[is_sound], count) < 2)[arm] & is.finite(table[, levels[1]])
    first <- -most(arm[is_sound], -t[is_sound], count)
    last <- most(arm[is_sound], t[is_sound], count)
    is_unseen <- !(first < last) | tabulate(arm, count) >= 4900
    table <- table[first[arm] <= t & t <= last[arm], , drop = FALSE]
    arm <- table[, 1]; t <- table[, 2]; height <- table[, levels[1]]; blur <- table[, 4]; n <- length(t)
    width <- unless(diff(arm) != 0, log(diff(t)), -Inf)
    scale <- most(arm, height, count, zero_scale)
    least <- most(arm[-1], pmin(height[-1], height[-n]) + width, count, zero_scale)
    is_end <- (t == first[arm] | t == last[arm]) & t != tops[arm]
    # A peak whose very logarithm is lost to rounding may hold anything.
    is_top <- height > c(Inf, height[-n]) & height >= c(height[-1], Inf) & !is_end
    is_unseen[arm[which(is_top & blur > 0.1 & height + blur > scale[arm] - 30)]] <- TRUE
    beyond <- unless(is_unseen, total(arm, 30 * is_end * exp(height - scale[arm]), count), NaN)
    cells <- which(pmax(height[-1], height[-n]) + width > least[arm[-1]] - 30)
    arm <- arm[cells]; low <- t[cells]; high <- t[cells + 1]
    for (index in seq_along(kinks)) {
      cut <- which(table[cells, 4 + index] * table[cells + 1, 4 + index] < 0)
      if (!length(cut)) next
      sides <- bisect(function(t) sign(walk(kinks[[index]], on_arms(arm[cut], exp(t)))$value), low[cut], high[cut], 42)
      arm <- c(arm, arm[cut]); low <- c(low, sides[[2]]); high <- c(replace(high, cut, sides[[1]]), high[cut])
    }
    list(arm = arm, low = low, high = high, scale = scale, beyond = beyond)
  }

  # Halves the panels until they are smooth. Gives each arm's value, error, scale and size.
  refine <- function(body, on_arms, panels) {
    arm <- panels$arm; low <- panels$low; high <- panels$high; count <- length(panels$scale)
    found <- cbind(0, panels$beyond, panels$scale, 0)
    for (turn in 1:48) {
      if (!length(arm)) break
      width <- high - low
      distance <- c(exp(low) * exp(width %o% nodes))
      f <- integrand(body, on_arms(rep(arm, length(nodes)), distance))
      factor <- matrix(exp(pmin.int(f$scale - panels$scale[arm] + log(distance), 709)), length(arm))
      y <- f$value * factor; noise <- f$error * factor
      is_lost <- !is.finite(y + noise)
      y[is_lost] <- noise[is_lost] <- 0
      extent <- c(abs(y) %*% weights) * width; noise <- c(noise %*% weights) * width
      rough <- ifelse(rowSums(is_lost) > 0, extent, rowSums(abs(y %*% last_terms)) * width)
      goal <- ifelse(rowSums(is_lost) > 0, 1e-7, 1e-12) * (found[, 4] + total(arm, extent, count))[arm]
      splits <- holds(rough > pmax(goal, noise)) & tabulate(arm)[arm] < 2000 & turn < 48
      rough[rowSums(!is_lost) == 0] <- NaN
      # The noise is a bound at each point, and most of it averages out.
      sums <- cbind(c(y %*% weights) * width, rough + noise / 30, 0, extent)
      found <- found + apply(sums[!splits, , drop = FALSE], 2, total, arm = arm[!splits], count = count)
      middle <- (low + high)[splits] / 2
      arm <- rep(arm[splits], 2); low <- c(low[splits], middle); high <- c(middle, high[splits])
    }
    found
  }

  function(formula, values, design = list()) {
    stages <- take_apart(formula)
    at_point <- function(point) {
      known <- start(point, lapply(design, as.numeric))
      result <- plain(suppressWarnings(lapply(stages, walk, known))[[length(stages)]])
      # An integral with no digits of its own must not matter, or else leave nothing but rounding noise.
      size <- abs(result$value)
      is_accurate <- result$error <= 1e-5 * max(size, is.null(known$`#doubtful`)) || size <= result$error && result$error <= 1e-9
      if (is.finite(size) && holds(is_accurate)) return(result$value)
      where <- paste(names(point), "=", point, collapse = ", ")
      warning("the formula is undefined, diverges, or is lost to rounding, at ", where, call. = FALSE)
      NaN
    }
    if (!length(values)) return(at_point(list()))
    vapply(.mapply(list, lapply(values, as.numeric), NULL), at_point, 0)
  }
})
