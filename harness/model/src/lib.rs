//! Scenarios, histories, invariants and verdicts.
