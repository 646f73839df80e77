//! What this machine's kernel offers to a run.
