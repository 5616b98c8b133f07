# Times a loop of quantreg's median regressions. Arguments: file, problems, rows, terms, method, repeats.
# The file holds float64 values, problem by problem and column by column, with y last.
# Prints the least time, then each objective.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.integer(arguments[2:4])
terms <- sizes[3]
shape <- c(sizes[2], terms + 1, sizes[1])
tables <- array(readBin(arguments[1], "double", prod(shape)), shape)
As <- lapply(seq_len(sizes[1]), function(k) tables[, 1:terms, k])
ys <- lapply(seq_len(sizes[1]), function(k) tables[, terms + 1, k])
fit <- function(A, y) rq.fit(A, y, tau = 0.5, method = arguments[5])
seconds <- c()
for (run in seq_len(as.integer(arguments[6]))) {
  seconds <- c(seconds, system.time(fits <- Map(fit, As, ys))[["elapsed"]])
}
cat(sprintf("%.17g\n", c(min(seconds), sapply(fits, function(found) sum(abs(found$residuals))))))
