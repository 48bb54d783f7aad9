PACKAGE <- "glmnet"

# The default path. Further inputs go to glmnet as they are.
path <- function(X, y, family, ...) {
  list(
    fit = function() glmnet(X, y, family = family, ...),
    report = function(fit) list(models = length(fit$lambda), largest = max(fit$df))
  )
}

# The cross-validated lasso of each training set: the intercept, then the coefficients, class by class. Further
# inputs go to cv.glmnet as they are.
select <- function(X, y, training, family, ...) {
  if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
  sets <- apply(training > 0, 2, function(rows) list(X = X[rows, ], y = y[rows]), simplify = FALSE)
  fit <- function() {
    set.seed(0)
    t(sapply(sets, function(set) {
      model <- cv.glmnet(set$X, set$y, family = family, nfolds = 5, type.multinomial = "grouped", ...)
      c(if (family == "cox") 0, unlist(lapply(c(coef(model, s = "lambda.min")), as.numeric), use.names = FALSE))
    }))
  }
  list(fit = fit, report = function(fits) list(fits = fits))
}

# The default path on compressed columns, whose rows count from 0.
sparse_path <- function(values, rows, starts, y, family) {
  X <- Matrix::sparseMatrix(i = rows, p = starts, x = values, dims = c(length(y), length(starts) - 1), index1 = FALSE)
  path(X, y, family)
}

# The default path of a family that is given as R code. It is stopped after `limit` seconds.
family_path <- function(X, y, family, limit, ...) {
  family <- eval(parse(text = family))
  if (identical(family, "cox")) y <- survival::Surv(y[, 1], y[, 2])
  fit <- function() {
    start <- Sys.time()
    setTimeLimit(elapsed = limit)
    on.exit(setTimeLimit())
    tryCatch(glmnet(X, y, family = family, ...), error = function(error) {
      if (difftime(Sys.time(), start, units = "secs") < limit) stop(error)
    })
  }
  list(fit = fit, report = function(fit) list(finished = !is.null(fit)))
}
