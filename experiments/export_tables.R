# Write the public tables of the learning benchmark as CSV, with the label last.
#     Rscript experiments/export_tables.R DATA_FOLDER
labels <- list(
  modeldata = c(credit_data = "Status", attrition = "Attrition", mlc_churn = "churn", lending_club = "Class",
                wa_churn = "churn", hpc_data = "class", stackoverflow = "Remote", scat = "Species"),
  mlbench = c(HouseVotes84 = "Class", PimaIndiansDiabetes2 = "diabetes", Sonar = "Class", Ionosphere = "Class",
              Vehicle = "Class", Glass = "Type", Vowel = "Class")
)
for (package in names(labels)) for (name in names(labels[[package]])) {
  data(list = name, package = package)
  table <- as.data.frame(get(name))
  label <- labels[[package]][[name]]
  path <- file.path(commandArgs(TRUE)[1], paste0(name, ".csv"))
  write.csv(table[c(setdiff(names(table), label), label)], path, row.names = FALSE)
}
