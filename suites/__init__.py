"""The bundled suites. Each folder holds one suite's cases, grading and report section."""
