PACKAGE <- "susieR"

# With its default of ten effects, on each training set: the intercept, then the coefficients.
select <- function(X, y, training) {
  fit <- function() t(apply(training > 0, 2, function(rows) coef(susie(X[rows, ], y[rows]))))
  list(fit = fit, report = function(fits) list(fits = unname(fits)))
}
