//! What agents keep in home works inside a run.
