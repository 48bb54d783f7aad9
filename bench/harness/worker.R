# Runs one job of an R adapter: worker.R ADAPTER_FILE JOB FOLDER.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[3]
request <- jsonlite::fromJSON(file.path(folder, "request.json"))
inputs <- as.list(request$values)
for (name in names(request$arrays)) {
  shape <- request$arrays[[name]]
  inputs[[name]] <- readBin(file.path(folder, name), "double", prod(shape))
  if (length(shape) > 1) dim(inputs[[name]]) <- shape
}

adapter <- new.env()
sys.source(arguments[1], adapter)
suppressPackageStartupMessages(library(adapter$PACKAGE, character.only = TRUE))
job <- do.call(adapter[[arguments[2]]], inputs)

times <- numeric()
while (length(times) < request$runs && sum(times) < request$budget) {
  invisible(gc())
  start <- Sys.time()
  result <- job$fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
answer <- list(
  seconds = min(times),
  result = job$report(result),
  version = paste(adapter$PACKAGE, packageVersion(adapter$PACKAGE))
)
jsonlite::write_json(answer, file.path(folder, "answer.json"), auto_unbox = TRUE, digits = NA)
