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

tests:
  - name: each file is loaded once, and a high dose is loaded with a warning
    vars: {dose_alert_msv: 1}
    runs:
      - given:
          data/dose/january.csv: [{badge: "00412", read_at: "2026-01-06 11:30:00", defect_id: 1, dose_msv: 0.9}]
      - given:
          data/dose/february.csv: [{badge: "00587", read_at: "2026-02-02 14:05:00", defect_id: null, dose_msv: 1.25}]
        expect:
          - {badge: "00412", dose_msv: 0.9}
          - {badge: "00587", dose_msv: 1.25}
        rejects: [{badge: "00587", km_check: dose_alert, km_severity: warn}]
