sources += files(
  'causes.c',
  'diagnosis.c',
  'doctor.c',
  'finding.c',
  'host.c',
  'trial.c',
)
