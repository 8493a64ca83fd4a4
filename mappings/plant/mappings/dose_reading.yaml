# Each file is loaded once, so a second run adds nothing until a new file arrives.
source:
  file: data/dose/*.csv
  incremental: files
target: dw.dose_reading
ikm: append
checks:
  - not_null: [badge, read_at, dose_msv]
  - condition: dose_msv <= {{ var "dose_alert_msv" }}
    name: dose_alert
    message: The dose is above the alert level
    severity: warn
