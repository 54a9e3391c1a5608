package orders;

/** The service as it was first written, two mistakes, and two fixes. */
enum Version {
  PLAIN,
  NO_CHECK,
  LATE_COMMIT,
  IDEMPOTENT,
  FENCED
}
