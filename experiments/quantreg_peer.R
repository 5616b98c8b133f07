# Times one of quantreg's median regressions. Arguments: file, rows, terms, method, repeats.
# The file holds float64 values, column by column, with y last. Prints the least time and the objective.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[2])
terms <- as.integer(arguments[3])
table <- matrix(readBin(arguments[1], "double", rows * (terms + 1)), rows)
A <- table[, 1:terms]
y <- table[, terms + 1]
set.seed(0)
seconds <- c()
while (length(seconds) < as.integer(arguments[5]) && sum(seconds) < 3) {
  start <- sum(proc.time()[1:2])
  fit <- suppressWarnings(rq.fit(A, y, tau = 0.5, method = arguments[4]))
  seconds <- c(seconds, sum(proc.time()[1:2]) - start)
}
cat(sprintf("\n%.6f %.17g\n", min(seconds), sum(abs(y - A %*% fit$coefficients))))
