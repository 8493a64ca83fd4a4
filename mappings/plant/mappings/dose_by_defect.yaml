# Has no target: fact_defect reuses this flow.
source: dw.dose_reading
group_by: defect_id
columns:
  defect_id:
  badges: count(distinct badge)
  dose_msv: sum(dose_msv)
